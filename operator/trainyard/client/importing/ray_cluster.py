"""Converting the head and the worker groups of a RayJob's cluster."""

from dataclasses import replace

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.api.ray import MAIN_GROUP
from trainyard.client.importing import pods, ray_groups, ray_sizes
from trainyard.client.importing.fields import Field, filled
from trainyard.client.importing.pods import PodTemplate

_STARTED_BY_AGENT = "Trainyard starts and watches Ray"
_PLACEMENT = ("nodeSelector", "affinity")


def spec_of(cluster: Field, queued: bool, overridden: set[str]) -> Json:
    """Return the spec's fields for a cluster, without the containers' variables that `overridden` names."""
    cluster["rayVersion"].drop("the image decides it")
    cluster["authOptions"].drop("token authentication is always on")
    head_group = cluster["headGroupSpec"].required()
    pod_of = {head_group: _pod(head_group, overridden)}
    if not (plan := ray_sizes.plan(cluster, queued)):
        head_group.remark("the head runs no tasks here, so its template became that of one worker")
        return pods.spec_fields(pod_of[head_group])

    further = [workers.group for workers in plan.others]
    pod_of |= {group: _pod(group, overridden) for group in dict.fromkeys([*plan.main, *further])}
    for group in plan.main:
        if group not in further and group["groupName"].text() != MAIN_GROUP:
            group["groupName"].drop(f"these are the job's main workers, whose group is named {MAIN_GROUP}")
    shared_memory: Json = {}
    if further:
        shared_memory = pods.without_shared_memory(pod_of[plan.main[0]])[1]
        for group, pod in pod_of.items():
            pod_of[group], size = pods.without_shared_memory(pod)
            if size and (group in further or group is head_group):
                group["template"].remark("only main workers keep the size of /dev/shm: others get their memory limit")

    head, worker = pod_of[head_group], pod_of[plan.main[0]]
    own = _differences(head, worker)
    groups = ray_groups.entries({workers: pod_of[workers.group] for workers in plan.others}, worker)
    patches = [own.to_json(), *(group.get("podTemplate", {}) for group in groups)]
    spec = pods.spec_fields(worker, keep_volumes=any(map(_may_name_volumes, patches))) | shared_memory
    settings = filled({"resources": head.container.get("resources"), "podTemplate": own.to_json()})
    return spec | {"nodes": plan.nodes, "ray": filled({"head": settings, "groups": groups})}


def _may_name_volumes(patch: Json) -> bool:
    """Return whether a podTemplate may refer to the main workers' volumes, which must then keep their names."""
    spec = patch.get("spec", {})
    containers = spec.get("containers", [])
    return bool({"volumes", "initContainers"} & spec.keys()) or any(
        "volumeMounts" in container or container["name"] != names.CONTAINER for container in containers
    )


def _pod(group: Field, overridden: set[str]) -> PodTemplate:
    group["rayStartParams"].drop("Ray's CPUs, GPUs and memory follow the pod's resources; see also ray.dashboard")
    for key in ("labels", "resources"):
        group[key].drop(f"tasks choose a group by the Ray label {names.WORKER_GROUP_LABEL}")
    for key in ("serviceType", "headService", "enableIngress"):
        group[key].drop("the head is not exposed")
    main = pods.main_container(group["template"])
    for key in ("command", "args", "ports", "livenessProbe", "readinessProbe", "startupProbe"):
        main[key].drop(_STARTED_BY_AGENT)
    if "ray stop" in str(main["lifecycle"]["preStop"].value):
        main["lifecycle"]["preStop"].drop(_STARTED_BY_AGENT)
    pod = pods.read(group["template"], main)
    env = [variable for variable in pod.container.get("env", []) if variable["name"] not in overridden]
    return replace(pod, container=filled(pod.container | {"env": env}))


def _differences(head: PodTemplate, worker: PodTemplate) -> PodTemplate:
    """Return where the head's template differs from the workers', from which it inherits all but the resources."""

    def changed(mine: Json, theirs: Json) -> Json:
        return {key: value for key, value in mine.items() if value != theirs.get(key)}

    spec, container = changed(head.spec, worker.spec), changed(head.container, worker.container)
    container.pop("resources", None)
    for key in _PLACEMENT:  # or the head would take a place on a node with GPUs
        if key in worker.spec and head.spec.get(key) != worker.spec[key]:
            spec[key] = {"$patch": "replace", **head.spec.get(key, {})}
    return PodTemplate(changed(head.metadata, worker.metadata), spec, container)
