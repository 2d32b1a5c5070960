"""Converting the head and the worker groups of a RayJob's cluster."""

from trainyard.api.model import Json
from trainyard.client.importing import pods
from trainyard.client.importing.fields import Field, filled
from trainyard.client.importing.pods import PodTemplate

FIXED_SIZE = "the cluster has a fixed size: suspend the job to change nodes"
_STARTED_BY_AGENT = "Trainyard starts and watches Ray"
_PLACEMENT = ("nodeSelector", "affinity")
_USING_VOLUMES = {"volumes", "volumeMounts", "containers", "initContainers"}


def spec_of(cluster: Field) -> Json:
    cluster["rayVersion"].drop("the image decides it")
    cluster["authOptions"].drop("token authentication is always on")
    for key in ("enableInTreeAutoscaling", "autoscalerOptions"):
        cluster[key].drop(FIXED_SIZE)
    head = _pod(cluster["headGroupSpec"].required())
    sizes = {group: _size(group) for group in cluster["workerGroupSpecs"].items()}
    if not any(sizes.values()):
        for group in sizes:
            group.drop("it has no replicas")
        cluster["headGroupSpec"].remark("the head runs no tasks here, so its template became that of one worker")
        return pods.spec_fields(head)

    chosen = max(sizes, key=lambda group: (bool(sizes[group]), _has_gpus(group), sizes[group]))
    alike = [group for group in sizes if group["template"].value == chosen["template"].value]
    for group in sizes:
        if group not in alike:
            group.drop(f"all workers are alike, and follow {chosen.path}")
    worker, *_ = [_pod(group) for group in alike]
    own = _differences(head, worker)
    spec = pods.spec_fields(worker, keep_volumes=bool(_USING_VOLUMES & (own.spec | own.container).keys()))
    settings = filled({"resources": head.container.get("resources"), "podTemplate": own.to_json()})
    return spec | {"nodes": sum(sizes[group] for group in alike), "ray": filled({"head": settings})}


def _size(group: Field) -> int:
    """Return the workers that KubeRay would start with, or one if it would scale up from none."""
    wanted, least, most = (group[key].count() for key in ("replicas", "minReplicas", "maxReplicas"))
    replicas = max(wanted or 0, least or 0) or most or 0
    if most is not None:
        replicas = min(replicas, most)
    for key in ("replicas", "minReplicas", "maxReplicas"):
        if group[key].value != replicas:
            group[key].drop(FIXED_SIZE)
    if replicas > 1 and not (wanted or least):  # maxReplicas is often a mere ceiling, up to 2**31 - 1
        group["maxReplicas"].drop(f"one worker is assumed, as {FIXED_SIZE}")
        replicas = 1
    return replicas * (group["numOfHosts"].count() or 1)


def _has_gpus(group: Field) -> bool:
    resources = pods.main_container(group["template"])["resources"]
    return any(name.endswith("/gpu") for kind in ("requests", "limits") for name in resources[kind].entries())


def _pod(group: Field) -> PodTemplate:
    group["groupName"].drop("there is one group of workers")
    group["rayStartParams"].drop("Ray's CPUs, GPUs and memory follow the pod's resources; see also ray.dashboard")
    for key in ("serviceType", "headService", "enableIngress"):
        group[key].drop("the head is not exposed")
    main = pods.main_container(group["template"])
    for key in ("command", "args", "ports", "livenessProbe", "readinessProbe", "startupProbe"):
        main[key].drop(_STARTED_BY_AGENT)
    if "ray stop" in str(main["lifecycle"]["preStop"].value):
        main["lifecycle"]["preStop"].drop(_STARTED_BY_AGENT)
    return pods.read(group["template"], main)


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
