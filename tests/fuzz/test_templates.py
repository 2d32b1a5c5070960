"""A damaged TrainingTemplate, from its merge with a job to the pods of that job."""

from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import capped, damaged_document
from tests.fuzz.storing import assert_storable
from tests.fuzz.test_stored_jobs import KINDS, METADATA, TEMPLATE, through_the_api_server
from tests.runtimes.jobs import SETTINGS
from trainyard.api.job import Job
from trainyard.api.template import PinnedTemplate
from trainyard.api.templating import why_incompatible
from trainyard.controller.observation import Observation
from trainyard.controller.reconcile import reconcile

FIELDS = {
    "image": "team/torch:1",
    "pip": ["ray==2.61", "-r a.txt"],
    "gpusPerNode": 8,
    "gpuResource": "amd.com/gpu",
    "resources": {"requests": {"cpu": 2, "memory": "1Gi"}, "limits": {"memory": "2Gi"}},
    "env": [{"name": "A", "value": "b"}],
    "envFrom": [{"secretRef": {"name": "keys"}}],
    "volumes": [{"mountPath": "/shared", "claimName": "shared"}],
    "nodeSelector": {"pool": "a"},
    "tolerations": [{"key": "gpu", "operator": "Exists"}],
    "scheduling": {"priorityClassName": "low"},
    "store": "s3://jobs",
}
OVERRIDES = FIELDS | {"image": "mine:2", "gpusPerNode": 1, "podTemplate": TEMPLATE}
JOBS = [{}, OVERRIDES, *KINDS, *(OVERRIDES | kind for kind in KINDS)]
SPECS = damaged_document(FIELDS) | damaged_document(TEMPLATE).map(lambda pod: FIELDS | {"podTemplate": pod})


@given(st.sampled_from(JOBS), SPECS.map(through_the_api_server).filter(lambda spec: isinstance(spec, dict)))
@example(OVERRIDES, FIELDS | {"podTemplate": TEMPLATE})
def test_a_job_runs_with_its_template_or_is_told_why_not(own, spec):
    body = {"metadata": METADATA, "spec": {"script": "a.py", "template": "gpu"} | own}
    found = PinnedTemplate.of({"metadata": METADATA | {"name": "gpu"}, "spec": spec})
    with capped():
        job = Job.parse(body)
        assert len(why_incompatible(job.spec, found) or "") < 2000
        status = reconcile(Observation(job, SETTINGS, 1000, template=found)).status
        assert_storable(status)
        if status.template:
            job = Job.parse(body | {"status": status.to_json()})
            assert job.unmerged
            assert reconcile(Observation(job, SETTINGS, 1001)).status.reason in ("Starting", "Queued")
        else:
            assert status.reason == "InvalidSpec"


@given(st.sampled_from(JOBS), SPECS.filter(lambda spec: isinstance(spec, dict)))
def test_a_job_is_read_whatever_template_its_status_pins(own, spec):
    pinned = {"name": "gpu", "namespace": "team", "generation": 1, "spec": spec}
    with capped():
        job = Job.parse({"metadata": METADATA, "spec": {"template": "gpu"} | own, "status": {"template": pinned}})
    assert not job.spec_error
