"""Whatever job the API server holds either runs or gets a status that says why not, and holds up no other."""

import json
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jsonschema import Draft4Validator

from tests.controller.test_stored import STORED, pods_of
from tests.fuzz.harness import capped, damaged_document, outcome
from tests.fuzz.storing import SCHEMA, assert_storable, fits_int64
from tests.runtimes.jobs import SETTINGS, template
from trainyard.api import crd
from trainyard.api.job import Job
from trainyard.api.model import MAX_DEPTH
from trainyard.api.spec import Spec
from trainyard.cluster.client import RECURSION_LIMIT, decode
from trainyard.controller.observation import Observation
from trainyard.controller.reconcile import reconcile
from trainyard.monitoring.job_metrics import JobMetrics

SPEC_SCHEMA = Draft4Validator(crd.schema_of(Spec))
METADATA = STORED["1-queued"]["metadata"]
TEMPLATE = template(
    env=[{"name": "A", "value": "$(HOME)"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "b", "key": "b"}}}],
    resources={"limits": {"memory": "1Gi", "nvidia.com/gpu": 1}, "requests": {"cpu": "500m"}},
    volumeMounts=[{"name": "data", "mountPath": "/data"}],
    ports=[{"containerPort": 80}],
)
TEMPLATE["metadata"] = {"labels": {"a": "b"}, "annotations": {"scheduling.volcano.sh/queue-name": "team"}}
TEMPLATE["spec"] |= {"volumes": [{"name": "data", "nfs": {}}], "affinity": {"nodeAffinity": {}}, "tolerations": [{}]}
KINDS = [
    {"scheduling": {"gang": "Volcano"}, "code": {"uri": "s3://code/a.zip"}},
    {"runtime": "Ray", "scheduling": {"queue": "team"}},
    {"runtime": "Ray", "ray": {"cluster": "KubeRay"}},
    {"runtime": "Ray", "ray": {"cluster": "External", "address": "https://ray", "forwardSecrets": True}},
]
FIELDS = {
    "args": ["$(RANK)"],
    "code": {"files": {"a.py": "pass"}},
    "pip": ["ray==2.61"],
    "progress": {"logPattern": "(?<step>[0-9]+)"},
    "resources": {"limits": {"nvidia.com/gpu": 1, "memory": "1Gi"}},
    "gpusPerNode": 1,
    "sharedMemory": "1Gi",
    "env": [{"name": "A", "value": "b"}],
    "volumes": [{"mountPath": "/data", "claimName": "data"}],
    "checkpoint": {"uri": "/data/run", "everySteps": 5},
}


def through_the_api_server(document):
    """None if it is no JSON of Go's, which replaces lone surrogates."""
    try:
        text = json.dumps(document, allow_nan=False, ensure_ascii=False).encode(errors="replace")
    except ValueError:
        return None
    return json.loads(text) if fits_int64(document) else None


def first_pass(**spec):
    with capped():
        job = Job.parse({"metadata": METADATA, "spec": {"script": "a.py"} | spec})
        return reconcile(Observation(job, SETTINGS, 1000))


def nested(levels):
    return {"a": json.loads('{"a":' * (levels - 1) + "0" + "}" * (levels - 1))}


@given(
    st.sampled_from(KINDS), damaged_document(TEMPLATE).map(lambda it: {"podTemplate": it}) | damaged_document(FIELDS)
)
def test_a_spec(kind, fields):
    fields = through_the_api_server(fields)
    if fields is None or not SPEC_SCHEMA.is_valid(fields):
        return
    plan = first_pass(**fields | kind)
    assert_storable(plan.status)
    assert (plan.status.reason, bool(plan.actions.shared)) in (
        ("InvalidSpec", False),
        ("Starting", True),
        ("Queued", True),
    )
    assert json.dumps([plan.actions.shared, plan.actions.create], allow_nan=False)


@given(st.one_of([st.tuples(st.just(name), damaged_document(body["status"])) for name, body in STORED.items()]))
@example(("1-queued", STORED["1-queued"]["status"] | {"phase": "Failed"}))
@example(("1-queued", {"conditions": [{}] * 4}))
def test_a_status(case):
    """It is read or refused. Outside the operator's own record, an admin's patch leaves a job that can go on."""
    stored, status = STORED[case[0]], through_the_api_server(case[1])
    job = outcome(lambda: Job.parse(stored | {"status": status}), ValueError, naming="status")
    if isinstance(job, ValueError):
        assert not SCHEMA.is_valid(status)
        return
    now = stored["status"]["group"]["clock"]["at"] + 1
    dated = job.status.completion_time in (None, stored["status"].get("completionTime"))  # the schema's date-time
    if dated and job.status.group == Job.parse(stored).status.group:
        assert_storable(reconcile(Observation(job, SETTINGS, now, pods_of(job), listening_since=now)).status)
        assert next(iter(JobMetrics([(job, [])], now).collect())).samples


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"code": {"files": {"a/" * 500_000 + "a.py": ""}}}, "Starting"),
        ({"env": [{"name": f"A{n}", "value": "$(B)"} for n in range(20_000)]}, "Starting"),
        ({"podTemplate": template(resources={"limits": {"cpu": "9" * 1_000_000 + "x"}})}, "InvalidSpec"),
        ({"podTemplate": nested(MAX_DEPTH)}, "Starting"),
        ({"podTemplate": nested(MAX_DEPTH + 1)}, "InvalidSpec"),
        ({"runtime": "Ray", "ray": {"head": {"podTemplate": nested(MAX_DEPTH + 1)}}}, "InvalidSpec"),
    ],
)
def test_a_large_spec_takes_little_time(spec, reason):
    assert first_pass(**spec).status.reason == reason


def test_the_deepest_job_that_the_api_server_takes_fails_alone():
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(RECURSION_LIMIT)
    try:
        page = decode(b'{"items": [' + b'{"a":' * 10_000 + b"0" + b"}" * 10_000 + b"]}")
    finally:
        sys.setrecursionlimit(usual)
    assert "spec.podTemplate: it is nested more than 32" in first_pass(podTemplate=page["items"][0]).status.message
