"""Every block of YAML. tests/e2e/test_validation.py also shows the jobs to an API server, for the CRD's rules."""

import functools
import json
import re

import pytest
import yaml

from tests.chart.objects import settings_of
from tests.docs.manifests import FIELDS, VALUES, as_job, kind_of, of_kind
from tests.docs.pages import ROOT, Piece, blocks, first_cells
from trainyard.api.status import Phase, Status
from trainyard.client.manifests.checking import check, job_manifest


def test_every_block_is_of_a_kind_that_is_checked():
    assert {block.language for block in blocks()} <= {"yaml", "json", "python", "sh", "console", "text", ""}
    assert not [str(block) for block in blocks("yaml") if not kind_of(block)]
    keys = "|".join(["apiVersion", "spec", *FIELDS, *VALUES])
    assert not [str(block) for block in blocks("", "text") if re.match(rf"\s*({keys}):\s", block.text)]


@pytest.mark.parametrize("text", ["nodez: 2", "nodes: 2\nreplicas: 2", "kind: Pod", "- nodes: 2", ""])
def test_a_strange_block_is_of_no_kind(text):
    assert kind_of(Piece(ROOT / "README.md", 1, text)) is None


@pytest.mark.parametrize("block", of_kind("job", "fields"), ids=str)
def test_a_job_has_only_known_fields_with_valid_values(block):
    job = as_job(block)
    check(job["spec"], strict=True)
    assert job_manifest(job) == job


@pytest.mark.parametrize("block", of_kind("values"), ids=str)
def test_values_pass_the_schema_and_have_an_effect(render, block):
    objects = render(file=block.text)
    assert (settings_of(objects), objects) != (settings_of(render()), render())


@pytest.mark.parametrize("block", of_kind("health check"), ids=str)
def test_a_health_check_names_real_fields_and_phases(block):
    fields = set(re.findall(r"\bstatus\.(\w+)", block.text))
    compared = " ".join(re.findall(r"status\.phase (?:== \S+|in \[.*?\])|\w+ = \"(?:Healthy|Degraded)", block.text))
    phases = set(re.findall(r"\b[A-Z]\w+", compared)) - {"Healthy", "Degraded"}
    assert {"phase"} <= fields <= {field.alias for field in Status.model_fields.values()}
    assert {"Succeeded", "Failed"} <= phases <= set(Phase)


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_json_is_well_formed_and_no_manifest(block):
    assert not {"kind", "spec"} & json.loads(block.text).keys()


def test_the_values_that_the_install_page_names_exist():
    paths = [name.split(".") for name in first_cells("install", "Value")]
    assert paths
    assert not [path for path in paths if path[-1] not in functools.reduce(dict.get, path[:-1], VALUES)]


def test_a_whole_job_is_one_of_the_examples_and_so_is_run():
    examples = [yaml.safe_load(file.read_text()) for file in (ROOT / "examples").glob("*.yaml")]
    assert of_kind("job")
    assert not [str(block) for block in of_kind("job") if as_job(block) not in examples]
