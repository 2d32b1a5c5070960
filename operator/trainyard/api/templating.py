"""Merges a job's spec over its template's. The job wins, and lists merge by their keys.

A started job's spec is merged anew whenever it is read, so a change of these rules would change its replacement pods.
"""

import copy
import json
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from pydantic import ValidationError

from trainyard.api import names
from trainyard.api import spec as rules
from trainyard.api.merge import compose, merge
from trainyard.api.model import Json, first_problem
from trainyard.api.pod_fields import amount
from trainyard.api.spec import Spec
from trainyard.api.template import MAX_BYTES, PinnedTemplate

PROJECT = re.compile(r"[A-Za-z0-9][\w.-]*(?=\s*($|[\[<>=!~@;(]))")
"""The name at the start of a requirement. Paths, URLs and options have none."""
AMOUNTS = ("requests", "limits")
Item = TypeVar("Item")
Check = Callable[[Spec], str | None]


def _project(requirement: str) -> str:
    return re.sub("[-_.]+", "-", name[0]).lower() if (name := PROJECT.match(requirement)) else requirement


LIST_KEYS: dict[str, Callable[..., object]] = {
    "pip": _project,
    "envFrom": lambda source: json.dumps(source, sort_keys=True),
    "volumes": lambda volume: volume["mountPath"].rstrip("/"),
    "tolerations": lambda toleration: tuple(toleration.get(part) or "" for part in ("key", "value", "effect")),
}


def merged(own: Spec, template: Json) -> Spec:
    """Return the spec that the job runs with, or raise ValueError."""
    try:
        return Spec.model_validate(merged_fields(own, template), extra="ignore")
    except ValidationError as invalid:
        raise ValueError(first_problem("spec", invalid)) from None


def merged_fields(own: Spec, template: Json) -> Json:
    """Return the fields that the job or its template gives, or raise ValueError."""
    given = own.as_written()
    try:
        fields = _not_overridden(template, own)
        for name, value in given.items():
            if name not in fields:
                fields[name] = value
            elif name in LIST_KEYS:
                fields[name] = merged_list(name, fields[name], value)
            else:
                fields[name] = (compose if name == "podTemplate" else merge)(fields[name], value, name)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"podTemplate does not have the shape of a pod's metadata and spec ({error!r})") from None
    return fields


def merged_list(field: str, lower: list[Item], upper: list[Item]) -> list[Item]:
    """Return the template's items that the job does not replace, and then the job's."""
    replaced = set(map(LIST_KEYS[field], upper))
    return [item for item in lower if LIST_KEYS[field](item) not in replaced] + upper


def _not_overridden(template: Json, own: Spec) -> Json:
    """Return the template without what the job overrides by another field, such as GPUs by gpusPerNode."""
    fields, dropped = copy.deepcopy(template), [] if own.has_agent else ["store"]
    pod = fields.get("podTemplate", {}).get("spec") or {}
    trainer: Json = next((found for found in pod.get("containers") or [] if found.get("name") == names.CONTAINER), {})
    if own.image and own.image != fields.get("image"):
        dropped += ["useImageUser", "useImageEntrypoint"]

    def is_gpu(resource: str) -> bool:
        return own.names_gpu(resource) or resource == template.get("gpuResource")

    asked = own.resources.to_json() if own.resources else {}
    if own.gpus_per_node is not None or any(is_gpu(name) for amounts in asked.values() for name in amounts):
        dropped += ["gpusPerNode", "processesPerNode"]
        for resources in (fields.get("resources") or {}, trainer.get("resources") or {}):
            for kind in filter(resources.get, AMOUNTS):
                resources[kind] = {name: each for name, each in resources[kind].items() if not is_gpu(name)}

    # A podTemplate goes over the pod that the other fields describe, so the template's would win over the job's fields.
    _make_way(pod, trainer, own)
    for holder, name in ((pod, "tolerations"), (trainer, "envFrom")):  # these would replace the job's lists
        if holder.get(name):
            fields[name] = merged_list(name, fields.get(name, []), holder.pop(name))
    return {name: value for name, value in fields.items() if name not in dropped}


def _make_way(pod: Json, trainer: Json, own: Spec) -> None:
    """Remove from a template's pod, in place, what the job's own fields set."""
    given = own.as_written()
    taken = [(trainer, ["image"] * bool(own.image)), (pod.get("nodeSelector"), own.node_selector)]
    taken += [(pod, ["priorityClassName"] * bool(own.scheduling and own.scheduling.priority_class_name))]
    taken += [((trainer.get("resources") or {}).get(kind), given.get("resources", {}).get(kind)) for kind in AMOUNTS]
    for holder, keys in taken:
        if holder and keys:
            for key in keys:
                holder.pop(key, None)
    for ours, theirs, key in (("env", "env", "name"), ("volumes", "volumeMounts", "mountPath")):
        if trainer.get(theirs):
            replaced = {item[key] for item in given.get(ours, [])}
            trainer[theirs] = [item for item in trainer[theirs] if item.get(key) not in replaced]


def why_incompatible(own: Spec, template: PinnedTemplate, check: Check = lambda _: None) -> str | None:
    """Return why the job cannot run with the template, naming the fields of each that cause it.

    `check` returns a further problem of a merged spec.
    """
    if (size := len(json.dumps(template.spec))) > MAX_BYTES:
        return f"The template {template.title} has {size:,} bytes, and may have {MAX_BYTES:,}"

    def problem_of(job: Json, fields: Json) -> str | None:
        try:
            spec = merged(Spec.model_validate(job), fields)
            return next(_contradictions(spec), None) or check(spec)
        except ValueError as error:
            return str(error)

    def without(fields: Json, name: str) -> Json:
        return {key: value for key, value in fields.items() if key != name}

    given = own.as_written()
    if not (problem := problem_of(given, template.spec)):
        return None
    ours = [name for name in given if not problem_of(without(given, name), template.spec)]
    theirs = [name for name in template.spec if not problem_of(given, without(template.spec, name))]
    job_side = f"The job's {' and '.join(ours)}" if ours else "The job"
    template_side = f"{' and '.join(theirs)} of the template" if theirs else "template"
    return f"{job_side} and the {template_side} {template.title} cannot run together: {problem}"


def _contradictions(spec: Spec) -> Iterator[str]:
    """Yield what the API server would have refused, had the job itself given the template's fields."""
    broken = {
        rules.NOTHING_TO_RUN: not (spec.has_agent or spec.image),
        rules.PIP_NEEDS_AGENT: spec.pip is not None and not spec.has_agent,
        rules.EXTERNAL_SCHEDULES: spec.ray and spec.ray.address and (spec.queue or spec.gang),
        rules.QUEUE_IS_FIXED: spec.queue and spec.autoscales,
        rules.QUEUE_HAS_FEW_GROUPS: spec.queue and len(spec.groups) > rules.MAX_QUEUED_GROUPS,
    }
    yield from (message for message, applies in broken.items() if applies)
    requests, limits = (spec.resources.requests or {}, spec.resources.limits or {}) if spec.resources else ({}, {})
    for name in sorted(requests.keys() & limits.keys()):
        if amount(requests[name]) > amount(limits[name]):
            yield f"the request of {requests[name]} {name} is above the limit of {limits[name]}: give the job both"
