"""Building the entries of ray.groups, each from where its pod differs from the main workers'."""

import itertools
import re

from trainyard.api.model import Json
from trainyard.api.ray import MAIN_GROUP
from trainyard.client.importing import pod_patches, pods
from trainyard.client.importing.fields import Field, filled
from trainyard.client.importing.pods import PodTemplate
from trainyard.client.importing.ray_sizes import Workers

_MAX_NAME = 40
_RESERVED = (MAIN_GROUP, "headgroup")
_PLACEMENT: Json = {"nodeSelector": {}, "tolerations": []}
"""The typed fields that a group inherits, each with the value that says "none"."""
_NOT_INHERITED = ("resources", "resourceClaims")


def entries(groups: dict[Workers, PodTemplate], main: PodTemplate) -> list[Json]:
    found: list[Json] = []
    for workers, pod in groups.items():
        name = _name(workers.group["groupName"], taken=[*_RESERVED, *(entry["name"] for entry in found)])
        size = {"nodes": workers.least}
        if workers.autoscales:
            size |= filled({"maxNodes": workers.most, "idleSeconds": workers.idle_seconds})
        placement = {
            key: pod.spec.get(key, none) for key, none in _PLACEMENT.items() if pod.spec.get(key) != main.spec.get(key)
        }
        patch, inherited = pod_patches.between(_without(main, *_PLACEMENT, *_NOT_INHERITED), _without(pod, *_PLACEMENT))
        if inherited:
            workers.group["template"].remark(f"these pods also get the main workers' {', '.join(inherited)}")
        found.append(
            {"name": name} | size | _resources(pod, main) | placement | filled({"podTemplate": patch.to_json()})
        )
    return found


def _name(field: Field, taken: list[str]) -> str:
    given = field.text()
    stem = re.sub(r"[^a-z0-9]+", "-", (given or "").lower()).strip("-")
    stem = stem if stem[:1].isalpha() else f"group-{stem}"
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    candidates = (stem[: _MAX_NAME - len(suffix)].rstrip("-") + suffix for suffix in suffixes)
    name = next(candidate for candidate in candidates if candidate not in taken)
    if given and name != given:
        field.remark(f"the group is named {name}: it needs a short lower-case name of its own")
    return name


def _resources(pod: PodTemplate, main: PodTemplate) -> Json:
    """Return gpusPerNode and resources. gpusPerNode counts the job's gpuResource, so other GPUs stay in resources."""
    resources = pod.container.get("resources", {})
    own, jobs = pods.size_fields(resources), pods.size_fields(main.container.get("resources", {}))
    if own.get("gpusPerNode") and own.pop("gpuResource") != jobs.get("gpuResource"):
        return {"resources": resources}
    return filled(own)


def _without(pod: PodTemplate, *keys: str) -> PodTemplate:
    """Return the pod without these fields of its spec, and without its container's resources."""
    spec = {key: value for key, value in pod.spec.items() if key not in keys}
    return PodTemplate(pod.metadata, spec, {key: value for key, value in pod.container.items() if key != "resources"})
