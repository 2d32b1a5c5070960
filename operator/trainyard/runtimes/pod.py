"""Builds a member's pod around the program that its runtime gives."""

import functools
from collections.abc import Sequence

from trainyard.api import names, roles
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.merge import merge
from trainyard.api.model import Json
from trainyard.api.ray import RayCluster
from trainyard.runtimes import environment, image, installer, naming, paths, scheduling, uploader, volumes
from trainyard.runtimes.sizing import Size
from trainyard.settings import Settings

RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
READ_ONLY = RESTRICTED | {"readOnlyRootFilesystem": True}
NO_INJECTION = {"sidecar.istio.io/inject": "false"}
LEAVE_ALONE = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "linkerd.io/inject": "disabled",
    "kubectl.kubernetes.io/default-container": names.CONTAINER,
}
NO_CONSOLIDATION = {"karpenter.sh/do-not-disrupt": "true"}


def build_pod(
    job: Job,
    settings: Settings,
    size: Size,
    name: str,
    member: MemberRecord,
    program: Json,
    templates: Sequence[Json] = (),
) -> Json:
    """Return the member's pod.

    `program` holds the container's command, arguments and variables. `templates` stand in for podTemplate.
    """
    role = roles.role_of(job.status.ray_cluster, member)
    generated = merge(_generated(job, settings, size, member, program), scheduling.marks(job, settings, member))
    pod: Json = functools.reduce(merge, templates or [job.spec.pod_template or {}], generated)
    if _trainer_of(pod)["name"] != names.CONTAINER:
        raise ValueError(f"podTemplate must keep the container named {names.CONTAINER}")
    pod = _with_defaults(pod, settings.pod_template)
    if job.status.ray_cluster != RayCluster.EXTERNAL:  # a submitter's template does this itself
        pod = merge(pod, installer.with_access_of(job, _trainer_of(pod)))
    pod = merge(pod, uploader.with_access_of(_trainer_of(pod), pod["spec"]))
    container = _trainer_of(pod)
    container["env"] = container["env"] + environment.derived_variables(container, pod["spec"])
    # What the operator depends on goes over the template.
    identity = naming.metadata(job, name)
    identity["labels"] |= {} if member.rank is None else {names.NODE_RANK_LABEL: str(member.rank)}
    identity["labels"][names.ROLE_LABEL] = role.name
    fixed = {"apiVersion": "v1", "kind": "Pod", "metadata": identity, "spec": {"restartPolicy": "Never"}}
    finished: Json = merge(pod, fixed)
    finished["metadata"]["labels"] = naming.inherited_labels(job) | finished["metadata"]["labels"]
    if job.status.group and job.status.group.avoid:
        _prefer_other_nodes(finished["spec"], job.status.group.avoid)
    return finished


def gpu_tolerations(size: Size) -> list[Json]:
    return [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in size.gpus]


def _with_defaults(pod: Json, defaults: Json) -> Json:
    """Return the pod merged over the chart's template, whose tolerations and envFrom add to the job's."""
    if not defaults:
        return pod
    base = merge({"spec": {"containers": [{"name": names.CONTAINER}]}}, defaults)
    merged: Json = merge(base, pod)
    merged["spec"]["tolerations"] = pod["spec"].get("tolerations", []) + base["spec"].get("tolerations", [])
    _trainer_of(merged)["envFrom"] = _trainer_of(base).get("envFrom", []) + _trainer_of(pod).get("envFrom", [])
    return merged


def _trainer_of(pod: Json) -> Json:
    container: Json = pod["spec"]["containers"][0]
    return container


def _prefer_other_nodes(spec: Json, nodes: list[str]) -> None:
    """Add a preference against each node to the user's own preferences. A field selector takes only one value."""
    elsewhere = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    key = "preferredDuringSchedulingIgnoredDuringExecution"
    affinity[key] = [
        *affinity.get(key, []),
        *({"weight": 100, "preference": {"matchFields": [term]}} for term in elsewhere),
    ]


def _generated(job: Job, settings: Settings, size: Size, member: MemberRecord, program: Json) -> Json:
    spec = job.spec
    mounted, installed = volumes.for_trainer(job, size), volumes.for_installer(job)
    bringer = installer.container(job, settings, size, [mount for _, mount in installed])
    helpers = [bringer] * bool(installed) + ([uploader.container(job, settings, size)] if job.status.store else [])
    pod = {
        "containers": [_trainer(job, settings, size, program, [mount for _, mount in mounted])],
        "initContainers": [container | {"securityContext": READ_ONLY} for container in helpers],
        "volumes": list({volume["name"]: volume for volume, _ in mounted + installed}.values()),
        "hostname": naming.host_name(job, member.id),
        "subdomain": naming.service_name(job),
        "dnsPolicy": "ClusterFirstWithHostNet",  # the usual policy, and one that survives hostNetwork in a template
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": spec.timeouts.grace_seconds,
        "enableServiceLinks": False,
        "securityContext": image.security_context(spec, settings),
        "nodeSelector": spec.node_selector or {},
        "tolerations": gpu_tolerations(size) + [toleration.to_json() for toleration in spec.tolerations or []],
        # As PID 1, a program with no handler for SIGTERM would ignore it and hold its GPUs for the whole grace period.
        "shareProcessNamespace": not spec.has_agent,
    }
    annotations = LEAVE_ALONE | ({} if scheduling.is_interruptible(spec, settings) else NO_CONSOLIDATION)
    return {"metadata": {"labels": NO_INJECTION, "annotations": annotations}, "spec": pod}


def _trainer(job: Job, settings: Settings, size: Size, program: Json, mounts: list[Json]) -> Json:
    spec = job.spec
    ours = {
        "name": names.CONTAINER,
        "image": spec.image,
        "env": environment.job_variables(job, size, settings),
        "envFrom": [source.to_json() for source in spec.env_from or []],
        "resources": size.resources,
        "volumeMounts": mounts,
        "securityContext": RESTRICTED,
    }
    if not spec.image:
        ours |= {
            "image": settings.cuda_trainer_image if size.wants_cuda else settings.trainer_image,
            "imagePullPolicy": settings.image_pull_policy,
            "securityContext": READ_ONLY,
            "workingDir": paths.HOME,
        }
    if spec.code or spec.interactive:
        ours["workingDir"] = paths.CODE
    if spec.has_agent:
        # The pod's status may quote the log only here, since the agent takes credentials out of it.
        for_agent = environment.agent_variables(spec, size, settings) + environment.store_variables(job)
        ours = merge(ours, {"terminationMessagePolicy": "FallbackToLogsOnError", "env": for_agent})
    if spec.image and spec.use_image_entrypoint and spec.has_agent and job.status.ray_cluster != RayCluster.EXTERNAL:
        program = image.through_entrypoint(program)
    container: Json = merge(merge(ours, program), {"env": [variable.to_json() for variable in spec.env or []]})
    return container
