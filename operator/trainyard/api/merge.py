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
        name = _key_of(item, field)
        if item.get("$patch") == "delete":
            inherited.pop(name, None)
            continue
        if field == "env" and not added_keys.isdisjoint(_REFERENCE.findall(str(item.get("value")))):
            inherited.pop(name, None)  # in the place of the one that it replaces, it would not see that variable
        if name in inherited:
            inherited[name] = merge(None if field in REPLACED_WHOLE else inherited[name], item)
        else:
            added.append(merge(None, item))
            added_keys.add(str(name))
    return [*inherited.values(), *added]


def compose(lower: Any, upper: Any, field: str = "") -> Any:
    """Return one patch that does what `lower` and then `upper` do. Unlike `merge`, it keeps nulls and directives."""
    if isinstance(upper, dict) and "$patch" not in upper:
        if not isinstance(lower, dict) or lower.get("$patch") == "delete":
            return upper | {"$patch": "replace"}
        return lower | {key: compose(lower[key], value, key) if key in lower else value for key, value in upper.items()}
    if isinstance(upper, list) and field in MERGE_KEYS and REPLACE_LIST not in upper:
        return _compose_items(lower if isinstance(lower, list) else [REPLACE_LIST], upper, field)
    return upper


def _compose_items(lower: list[Any], upper: list[Any], field: str) -> list[Any]:
    items = {_key_of(item, field): item for item in lower if item != REPLACE_LIST}
    for item in upper:
        name = _key_of(item, field)
        items[name] = item if field in REPLACED_WHOLE or name not in items else compose(items[name], item)
    return [REPLACE_LIST] * (REPLACE_LIST in lower) + list(items.values())


def _key_of(item: Any, field: str) -> str | int:
    if not isinstance(item, dict) or not isinstance(key := item.get(MERGE_KEYS[field]), str | int):
        raise ValueError(f"every item of {field} needs a {MERGE_KEYS[field]}")
    return key
