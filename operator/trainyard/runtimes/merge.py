"""Kubernetes' strategic merge, for pods."""

import re
from typing import Any

MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "resourceClaims": "name",
    "schedulingGates": "name",
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "ports": "containerPort",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
}
# An item of these lists holds one choice out of several, so mixing two items would give an invalid one.
REPLACED_WHOLE = {"env", "volumes", "volumeMounts"}
REPLACE_LIST = {"$patch": "replace"}
_REFERENCE = re.compile(r"\$\(([^()]*)\)")


def merge(base: Any, patch: Any, field: str = "") -> Any:
    """Return `patch` merged over `base`. A null or `$patch: delete` removes, and `$patch: replace` drops the base."""
    if isinstance(patch, dict):
        merged = dict(base) if isinstance(base, dict) and patch.get("$patch") != "replace" else {}
        for key, value in patch.items():
            if value is None or (isinstance(value, dict) and value.get("$patch") == "delete"):
                merged.pop(key, None)
            elif key != "$patch":
                merged[key] = merge(merged.get(key), value, key)
        return merged
    if isinstance(patch, list) and field in MERGE_KEYS:
        return _merge_items(base if isinstance(base, list) else [], patch, field)
    return patch


def _merge_items(base: list[Any], patch: list[Any], field: str) -> list[Any]:
    key = MERGE_KEYS[field]
    inherited = {} if REPLACE_LIST in patch else {item[key]: item for item in base}
    added: list[Any] = []
    added_keys: set[str] = set()
    for item in patch:
        if item == REPLACE_LIST:
            continue
        if not isinstance(item, dict) or not isinstance(item.get(key), str | int):
            raise ValueError(f"every item of {field} needs a {key}")
        if item.get("$patch") == "delete":
            inherited.pop(item[key], None)
            continue
        if field == "env" and not added_keys.isdisjoint(_REFERENCE.findall(str(item.get("value")))):
            inherited.pop(item[key], None)  # in the place of the one that it replaces, it would not see that variable
        if item[key] in inherited:
            inherited[item[key]] = merge(None if field in REPLACED_WHOLE else inherited[item[key]], item)
        else:
            added.append(merge(None, item))
            added_keys.add(str(item[key]))
    return [*inherited.values(), *added]
