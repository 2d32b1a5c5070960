import json

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_document, outcome
from tests.fuzz.manifest_files import BOMB, MERGE_BOMB, damaged_yaml, printed
from tests.importing.documents import FULL, assert_valid, ray_job
from trainyard.cli.import_ import import_jobs
from trainyard.client import TrainyardError
from trainyard.client.importing import convert, convert_all

JOBS = json.loads(json.dumps(FULL))  # without YAML's shared parts
TEXTS = [yaml.safe_dump(job, sort_keys=False) for job in JOBS.values()]
ENVIRONMENT = "pip:\n  packages:\n  - polars\nuv: needs.txt\nenv_vars:\n  SEED: '7'\nconda: base\n"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("imported") / "old.yaml"


def assert_converted_or_refused(document):
    converted = outcome(lambda: convert(document), ValueError)
    if isinstance(converted, ValueError):
        assert len(str(converted).splitlines()) == 1
    else:
        assert_valid(converted.manifest)


@pytest.mark.parametrize("kind", JOBS)
@given(data=st.data())
def test_a_damaged_document(kind, data):
    assert_converted_or_refused(data.draw(damaged_document(JOBS[kind])))


@given(damaged_document([JOBS["TrainJob"], JOBS["ClusterTrainingRuntime"]]).filter(lambda pair: isinstance(pair, list)))
def test_a_damaged_job_with_its_runtime(documents):
    for _, result in outcome(lambda: convert_all(documents), ()):
        if not isinstance(result, ValueError):
            assert_valid(result.manifest)


@given(damaged_document(JOBS["RayJob"]["spec"]["rayClusterSpec"]))
def test_a_damaged_ray_cluster(cluster):
    assert_converted_or_refused(ray_job(rayClusterSpec=cluster))


@given(damaged_yaml(ENVIRONMENT).map(lambda data: data.decode(errors="replace")))
@example(f"pip: {BOMB}")
@example(f"pip: {MERGE_BOMB}")
@example(r'pip: "\ud800"')
def test_a_damaged_runtime_environment(text):
    converted = outcome(lambda: _converted(ray_job(runtimeEnvYAML=text)), TrainyardError, "spec.")
    if not isinstance(converted, TrainyardError):
        assert_valid(converted.manifest)


def _converted(document):
    """This goes through the command, so that a refusal is checked as the user sees it."""
    try:
        return convert(document)
    except ValueError as error:
        raise TrainyardError(str(error)) from None


@given(st.one_of(*map(damaged_yaml, TEXTS)))
@example(f"{TEXTS[0]}status: {BOMB}".encode())
def test_a_damaged_file(file, data):
    file.write_bytes(data)
    output = outcome(lambda: printed(lambda: import_jobs(str(file), "json")), TrainyardError)
    if isinstance(output, TrainyardError):
        assert str(output).startswith((str(file), *JOBS))
    else:
        assert_valid(json.loads(output))
