import json

import pytest
import yaml
from hypothesis import example, given

from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from tests.fuzz.manifest_files import BOMB, MERGE_BOMB, damaged_yaml, printed
from trainyard.cli.submitting import running
from trainyard.cli.submitting.flags import Flags
from trainyard.client import Spec, TrainyardError, read_manifests

JOB = yaml.safe_load("""
apiVersion: trainyard.dev/v1alpha1
kind: TrainingJob
metadata: {name: speech, namespace: lab, labels: {team: audio}}
spec:
  script: train.py
  args: [--rate, "0.1"]
  code: {files: {train.py: pass}}
  nodes: 2
  env: [{name: SEED, value: "7"}]
  volumes: [{claimName: corpus, mountPath: /data}]
  resources: {limits: {memory: 2Gi}}
  progress: {logPattern: "step (?P<step>[0-9]+)"}
  podTemplate: {spec: {hostIPC: true}}
""")
TEXT = yaml.safe_dump(JOB, sort_keys=False)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("manifests") / "job.yaml"


def assert_submitted_or_refused(file, data):
    """Submit the data as a dry run, with flags that are merged into the manifest."""
    file.write_bytes(data)
    documents = outcome(lambda: read_manifests(file), TrainyardError, str(file))
    if isinstance(documents, TrainyardError):
        return
    assert json.loads(json.dumps(documents, allow_nan=False)) == documents
    flags = Flags(files=[str(file)], env=["A=1"], volume=["a:/a"], cpu="2", no_code=True, dry_run=True, output="json")
    output = outcome(lambda: printed(lambda: running.run(flags)), TrainyardError)
    if isinstance(output, TrainyardError):
        assert any(word in str(output) for word in (str(file), "spec", "metadata", "apiVersion", "unknown field"))
    else:
        assert Spec.model_validate(json.loads(output)["spec"]).resources.requests["cpu"] == "2"


@given(damaged_document(JOB))
@example(JOB)
def test_a_damaged_job(file, document):
    assert_submitted_or_refused(file, json.dumps(document).encode())


@given(damaged_yaml(TEXT) | damaged_bytes(json.dumps(JOB).encode()) | damaged_bytes(TEXT.encode("utf-16")))
@example(f"{TEXT}status: {BOMB}".encode())
@example(f"{TEXT}status: {MERGE_BOMB}".encode())
def test_a_damaged_file(file, data):
    assert_submitted_or_refused(file, data)
