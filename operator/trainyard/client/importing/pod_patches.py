"""Finding the podTemplate that turns one pod into another."""

from typing import Any

from trainyard.api.merge import MERGE_KEYS, REPLACED_WHOLE, merge
from trainyard.api.model import Json
from trainyard.client.importing.pods import PodTemplate
from trainyard.client.importing.volumes import SHARED_MEMORY

_DELETE, _REPLACE = {"$patch": "delete"}, {"$patch": "replace"}
_SHARED = {"labels", "annotations", "securityContext", "capabilities"}
"""Mappings in which Trainyard has entries of its own, so that they are patched key by key."""
_GENERATED = {
    *("image", "terminationMessagePolicy", "terminationGracePeriodSeconds", "dnsPolicy", "enableServiceLinks"),
    *("automountServiceAccountToken", "shareProcessNamespace", "allowPrivilegeEscalation", "drop"),
    *("runAsUser", "runAsGroup", "runAsNonRoot", "fsGroup", "fsGroupChangePolicy", "seccompProfile"),
    "dnsConfig",  # which an inherited dnsPolicy may need
}
"""Fields that Trainyard sets too. A patch cannot bring its value back, and deleting the field would lose that value."""


def between(base: PodTemplate, wanted: PodTemplate) -> tuple[PodTemplate, list[str]]:
    """Return the patch that turns `base` into `wanted`, and the fields of `base` that no patch can take away."""
    wanted, kept = _keeping_shared_memory(base, wanted)
    parts = ((base.metadata, wanted.metadata), (base.spec, wanted.spec), (base.container, wanted.container))
    return PodTemplate(*(_mapping(old, new, kept) for old, new in parts)), sorted(set(kept))


def _keeping_shared_memory(base: PodTemplate, wanted: PodTemplate) -> tuple[PodTemplate, list[str]]:
    """Give `wanted` the /dev/shm of `base` if it has none, since deleting that mount would delete Trainyard's too."""
    mounts = wanted.container.get("volumeMounts", [])
    inherited = [mount for mount in base.container.get("volumeMounts", []) if mount["mountPath"] == SHARED_MEMORY]
    if not inherited or any(mount["mountPath"] == SHARED_MEMORY for mount in mounts):
        return wanted, []
    backing = [volume for volume in base.spec.get("volumes", []) if volume["name"] == inherited[0].get("name")]
    spec = wanted.spec | {"volumes": merge(backing, wanted.spec.get("volumes", []), "volumes")}
    return PodTemplate(wanted.metadata, spec, wanted.container | {"volumeMounts": mounts + inherited}), [SHARED_MEMORY]


def _mapping(base: Json, wanted: Json, kept: list[str]) -> Json:
    """Return the patch between two mappings, and add to `kept` the keys that it cannot delete."""
    patch: Json = {}
    for key in wanted | base:
        old, new = base.get(key), wanted.get(key)
        if old == new:
            continue
        if old is None:
            patch[key] = new
        elif key in MERGE_KEYS and isinstance(old, list) and isinstance(new, list | None):
            patch |= {key: items} if (items := _items(old, new or [], key)) else {}
        elif key in _SHARED and isinstance(old, dict) and isinstance(new, dict | None):
            patch |= {key: inner} if (inner := _mapping(old, new or {}, kept)) else {}
        elif new is not None:
            patch[key] = _REPLACE | new if isinstance(new, dict) else new
        elif key in _GENERATED:
            kept.append(key)
        else:
            patch[key] = [] if key == "envFrom" else dict(_DELETE)  # kubectl apply would drop a null
    return patch


def _items(base: list[Any], wanted: list[Any], field: str) -> list[Json]:
    key = MERGE_KEYS[field]
    old, new = ({item[key]: item for item in merge([], items, field)} for items in (base, wanted))
    patch = [{key: name} | _DELETE for name in old if name not in new]
    # A variable sees only those before it, so one that refers to others is given again, after them.
    reordered = field == "env" and any(old.get(name) != item for name, item in new.items())
    for name, item in new.items():
        if item != old.get(name) or (reordered and "$(" in str(item.get("value"))):
            patch.append(item | _REPLACE if name in old and field not in REPLACED_WHOLE else item)
    return patch
