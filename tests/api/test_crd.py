"""What the API server and kubectl need of the CRD."""

import json
import re

import pytest

from trainyard.api import crd
from trainyard.api.spec import Spec

DEFINITION = crd.definition()
VERSION = DEFINITION["spec"]["versions"][0]
ROOT = VERSION["schema"]["openAPIV3Schema"]
COLUMNS = VERSION["additionalPrinterColumns"]


def walk(schema, path=""):
    yield path, schema
    for name, field in schema.get("properties", {}).items():
        yield from walk(field, f"{path}.{name}")
    for key, suffix in (("items", "[]"), ("additionalProperties", "{}")):
        if key in schema:
            yield from walk(schema[key], path + suffix)


NODES = dict(walk(ROOT))


def test_every_field_has_a_description():
    fields = {path: node for path, node in NODES.items() if path != ".metadata" and not path.endswith(("[]", "{}"))}
    assert ".spec.env[].valueFrom.secretKeyRef.key" in fields
    assert [path for path, node in fields.items() if not node.get("description")] == []


def test_fits_the_annotation_of_a_client_side_apply_with_room_to_spare():
    assert len(json.dumps(DEFINITION)) < 262_144 * 0.75


def test_the_schema_is_structural():
    for path, node in NODES.items():
        assert "type" in node or node.get("x-kubernetes-int-or-string"), path
        assert not node.keys() & {"$ref", "$defs", "anyOf", "const"}, path
        assert node.get("default", "") is not None, path


def test_only_pod_templates_and_the_pinned_template_take_unknown_fields():
    schemaless = {path for path, node in NODES.items() if node.get("x-kubernetes-preserve-unknown-fields")}
    assert {path.rpartition(".")[2] for path in schemaless - {".status.template.spec"}} == {"podTemplate"}


def test_exclusive_bounds_are_written_as_in_openapi_3_0():
    rate = NODES[".spec.trainer.mnist.learningRate"]
    assert rate["minimum"] == 0
    assert rate["exclusiveMinimum"] is True


def test_only_the_spec_has_defaults():
    assert NODES[".spec.nodes"]["default"] == 1
    assert [path for path, node in NODES.items() if path.startswith(".status") and "default" in node] == []


def test_status_is_a_subresource():
    assert "status" in VERSION["subresources"]


def test_every_field_that_is_not_editable_has_a_rule_against_edits():
    guarded = {rule.get("fieldPath") for rule in NODES[".spec"]["x-kubernetes-validations"]}
    assert {f".{field.alias}" for name, field in Spec.model_fields.items() if name not in Spec.editable} <= guarded


@pytest.mark.parametrize(
    ("priority", "names"),
    [(0, ["Phase", "Nodes", "Progress", "Loss", "Restarts", "Age"]), (1, ["Reason", "Samples/s", "ETA"])],
)
def test_columns(priority, names):
    assert [column["name"] for column in COLUMNS if column["priority"] == priority] == names


@pytest.mark.parametrize("column", [c for c in COLUMNS if c["name"] != "Age"], ids=lambda column: column["name"])
def test_a_column_shows_a_field_of_its_type(column):
    path = column["jsonPath"]
    field = NODES.get(path) or NODES[path.rpartition(".")[0] + "{}"]
    assert field["type"] == column["type"]


def test_every_bound_fits_an_int64():
    """The API server converts a bound to one when the value is written without a fraction, as in learningRate: 1."""
    bounds = re.findall(r'"m(?:ax|in)imum": ([^,}]+)', json.dumps(crd.definition()))
    assert bounds
    assert all(abs(float(bound)) < 2**63 for bound in bounds)
