"""How the pods of a Ray job that do not train differ from those that do."""

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.runtimes.pod import gpu_tolerations
from trainyard.runtimes.sizing import Size


def head_templates(spec: Spec, size: Size, workers: Size | None = None, **container: str) -> list[Json]:
    """Return the job's podTemplate without its resources, and then the head's own. GPU nodes are tolerated too."""
    reset = {"name": names.CONTAINER, "resources": {"$patch": "replace", **size.resources}, **container}
    tolerations = gpu_tolerations(workers) + gpu_tolerations(size) if workers else []
    tolerated = {"tolerations": tolerations + [toleration.to_json() for toleration in spec.tolerations or []]}
    return [
        {"spec": tolerated},
        spec.pod_template or {},
        {"spec": {"resourceClaims": None, "resources": None, "containers": [reset]}},
        spec.head.pod_template or {},
    ]
