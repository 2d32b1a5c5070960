"""The CustomResourceDefinitions, from the models."""

from collections.abc import Iterator
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from trainyard.api import names, template
from trainyard.api.model import Json, Model, cel
from trainyard.api.spec import DEFAULT_GPU, USES_RAY, Spec
from trainyard.api.status import Status

COLUMNS = [  # name, type, path, whether only -o wide shows it
    ("Phase", "string", ".status.phase", False),
    ("Nodes", "string", ".status.nodes.summary", False),
    ("Progress", "string", ".status.progress.summary", False),
    ("Loss", "string", ".status.progress.metrics.loss", False),
    ("Restarts", "integer", ".status.restarts", False),
    ("Age", "date", ".metadata.creationTimestamp", False),
    ("Reason", "string", ".status.reason", True),
    ("Samples/s", "number", ".status.progress.samplesPerSecond", True),
    ("ETA", "string", ".status.progress.eta", True),
]

NAME_RULE = {
    f"size(self.metadata.name) <= {names.MAX_JOB_NAME} && self.metadata.name.matches('^[a-z][a-z0-9-]*$')": (
        f"the name becomes part of host names: use at most {names.MAX_JOB_NAME} lower-case letters, digits and "
        "dashes, starting with a letter"
    )
}
UNCHANGED = "has(self.{0}) ? has(oldSelf.{0}) && self.{0} == oldSelf.{0} : !has(oldSelf.{0})"

RAY_CLUSTER = "(has({0}.ray) && has({0}.ray.cluster) ? {0}.ray.cluster : '')"
GPU_RESOURCE = f"(has({{0}}.gpuResource) ? {{0}}.gpuResource : has({{0}}.template) ? '' : '{DEFAULT_GPU}')"
"""Earlier releases wrote the default into each job, and replacing such a job with its own manifest is no edit."""
TEMPLATE_COLUMNS = [
    ("GPUs", "integer", ".spec.gpusPerNode", False),
    ("Queue", "string", ".spec.scheduling.queue", False),
    ("Description", "string", ".description", False),
    ("Age", "date", ".metadata.creationTimestamp", False),
    ("Image", "string", ".spec.image", True),
]


class _WithRules(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        rules = schema["cls"].rules
        return super().model_schema(schema) | (cel(rules) if rules else {})


def _structural(node: Json, definitions: Json, defaults: bool) -> Json:
    """Return the schema as Kubernetes takes it: with no references, null types or `additionalProperties: false`."""
    node = dict(node)
    for choice in node.pop("anyOf", []):
        if choice != {"type": "null"}:
            node = choice | node
    if reference := node.pop("$ref", None):
        node = definitions[reference.rpartition("/")[2]] | node
    node.pop("title", None)
    if node.get("default") is None or not defaults:
        node.pop("default", None)
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if flag in node:
            node[bound], node[flag] = node[flag], True
    node |= {
        key: _structural(node[key], definitions, defaults) for key in ("items", "additionalProperties") if key in node
    }
    if "properties" in node:
        node["properties"] = {
            key: _structural(value, definitions, defaults) for key, value in node["properties"].items()
        }
    return node


def schema_of(model: type[Model], defaults: bool = True) -> Json:
    schema = model.model_json_schema(schema_generator=_WithRules)
    return _structural(schema, schema.pop("$defs"), defaults)


def _frozen_paths(model: Any, editable: Any) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if name not in editable:
            yield field.alias
        elif model is Spec and editable[name] is not True:
            yield from (f"{field.alias}.{path}" for path in _frozen_paths(field.annotation, editable[name]))


def _edit_rules() -> list[Json]:
    """Return the rules that freeze fields. They are on the spec, as a field's own rule misses its removal."""
    never = "cannot be changed: delete the job and apply it again"
    not_now = "cannot be changed unless the job is suspended: set suspend to true first"
    rules = {
        path: (f"oldSelf.suspend || ({UNCHANGED.format(path)})", not_now) for path in _frozen_paths(Spec, Spec.editable)
    }
    rules["nodes"] = (
        f"has(oldSelf.elastic) || {rules['nodes'][0]}",
        f"{not_now}. trainyard scale does that for you, and an elastic job needs none of it",
    )
    rules["gpuResource"] = (
        f"oldSelf.suspend || {GPU_RESOURCE.format('self')} == {GPU_RESOURCE.format('oldSelf')}",
        not_now,
    )
    for path, value in (("runtime", USES_RAY), ("ray.cluster", RAY_CLUSTER)):
        rules[path] = f"{value.format('self')} == {value.format('oldSelf')}", never
    return [{"rule": rule, "message": message, "fieldPath": f".{path}"} for path, (rule, message) in rules.items()]


def definition() -> dict[str, Any]:
    spec = schema_of(Spec)
    spec["x-kubernetes-validations"] += _edit_rules()
    schema = {
        "description": "Distributed training on a group of pods.",
        "type": "object",
        "required": ["spec"],
        "properties": {
            "metadata": {"type": "object"},
            "spec": spec,
            "status": schema_of(Status, defaults=False),
        },
        **cel(NAME_RULE),
    }
    scale = {"specReplicasPath": ".spec.nodes", "statusReplicasPath": ".status.nodes.training"}
    return _definition(names.KIND, names.PLURAL, "tj", COLUMNS, schema, subresources={"status": {}, "scale": scale})


def template_definition() -> Json:
    description = {
        "type": "string",
        "maxLength": template.MAX_DESCRIPTION,
        "description": "What the template is for, as trainyard templates shows it.",
    }
    schema = {
        "description": "Defaults for the TrainingJobs that name it: where and on what they run.",
        "type": "object",
        "required": ["spec"],
        "properties": {"description": description, "spec": schema_of(template.spec_model())},
    }
    return _definition(names.TEMPLATE_KIND, names.TEMPLATE_PLURAL, "tt", TEMPLATE_COLUMNS, schema)


def _definition(
    kind: str, plural: str, short: str, columns: list[tuple[str, str, str, bool]], schema: Json, **more: Json
) -> Json:
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        **more,
        "additionalPrinterColumns": [
            {"name": name, "type": form, "jsonPath": path, "priority": int(wide)} for name, form, path, wide in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": [short]},
            "versions": [version],
        },
    }
