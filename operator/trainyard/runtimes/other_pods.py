"""How a Ray job's other pods differ from those of its main workers."""

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.api.ray import WorkerGroup
from trainyard.api.spec import Spec
from trainyard.runtimes.pod import gpu_tolerations
from trainyard.runtimes.sizing import Size


def head_templates(spec: Spec, size: Size, workers: Size | None = None, **container: str) -> list[Json]:
    """Return the job's podTemplate without its resources, and then the head's own. GPU nodes are tolerated too."""
    tolerations = gpu_tolerations(workers) + gpu_tolerations(size) if workers else []
    tolerated = {"tolerations": tolerations + [toleration.to_json() for toleration in spec.tolerations or []]}
    return [{"spec": tolerated}, *_resized(spec, size, **container), spec.head.pod_template or {}]


def group_templates(spec: Spec, size: Size, group: WorkerGroup) -> list[Json]:
    """Return the job's podTemplate without its resources, and then the group's own placement and podTemplate."""
    placement: Json = {}
    if group.node_selector is not None:
        placement["nodeSelector"] = {"$patch": "replace", **group.node_selector}
    if group.tolerations is not None:
        placement["tolerations"] = gpu_tolerations(size) + [toleration.to_json() for toleration in group.tolerations]
    return [*_resized(spec, size), {"spec": placement}, group.pod_template or {}]


def _resized(spec: Spec, size: Size, **container: str) -> list[Json]:
    reset = {"name": names.CONTAINER, "resources": {"$patch": "replace", **size.resources}, **container}
    return [spec.pod_template or {}, {"spec": {"resourceClaims": None, "resources": None, "containers": [reset]}}]
