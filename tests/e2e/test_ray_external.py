"""Jobs on a Ray cluster that is not theirs, behind a proxy with TLS and passwords."""

import json
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.e2e import faults
from tests.e2e.cluster import ROOT, kubectl
from tests.e2e.job import counters, example, script
from tests.submitter.endpoint import ray_endpoint
from tests.waiting import eventually

pytestmark = pytest.mark.ray

ENDLESS = """
import itertools, os, sys, time
from trainyard_agent import report

print("sees", os.environ["GREETING"], sys.argv[1:], os.environ.get("AWS_ACCESS_KEY_ID"))
for step in itertools.count(1):
    report(step=step)
    time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def endpoint(cluster, tmp_path_factory):
    if subprocess.check_output([ROOT / "hack/cluster", "kind"], text=True).strip() != "bare":
        pytest.skip("only the bare cluster's network has no route out, which a Ray on this machine needs")
    with ray_endpoint([], urlsplit(cluster.settings["s3Endpoint"]).hostname, tmp_path_factory.mktemp("ray")) as started:
        yield started


@pytest.fixture
def external(cluster, namespace, endpoint):
    def ray(secret="ray", address=endpoint.address, without=None, **keys):
        keys = {"username": endpoint.username, "password": endpoint.password, "ca.crt": endpoint.ca} | keys
        keys.pop(without, None)
        cluster.send(
            "POST", f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": secret}, "stringData": keys}
        )
        return {"cluster": "External", "address": address, "secretName": secret}

    return ray


def remote_states(endpoint, job):
    return sorted(found["status"] for found in endpoint.jobs() if job.uid in json.dumps(found))


def test_the_averaging_example_runs_and_three_mistakes_have_three_causes(apply, cluster, namespace, endpoint, external):
    nowhere = endpoint.address.rpartition(":")[0] + f":{endpoint.unused_port}"
    mistakes = {
        "RayUnauthorized": external("password", password="not-the-password"),
        "RayCertificateUntrusted": external("certificate", without="ca.crt"),
        "RayUnreachable": external("address", address=nowhere),
    }
    jobs = {
        reason: apply(ray["secretName"], trainer={"averaging": {}}, ray=ray, restart={"maxFailures": 0})
        for reason, ray in mistakes.items()
    }
    spec = example("averaging-external", namespace)
    job = apply(**spec | {"ray": spec["ray"] | external()})
    assert {reason: failing.fails()["reason"] for reason, failing in jobs.items()} == {r: r for r in mistakes}

    status = job.succeeds()
    assert (status["rayCluster"], status["progress"]["percent"]) == ("External", 100)
    assert cluster.read(status["output"])
    assert remote_states(endpoint, job) == ["SUCCEEDED"]
    told = job.story() + json.dumps(job.pods())
    assert not [secret for secret in (endpoint.password, *cluster.s3_keys.values()) if secret in told]


@pytest.mark.slow
def test_a_remote_job_outlives_its_submitter_but_not_a_suspension_or_deletion(apply, endpoint, external):
    env = [{"name": "WORD", "value": "hello"}, {"name": "GREETING", "value": "$(WORD) there"}]
    spec = {
        "runtime": "Ray",
        "ray": external(),
        "s3": {"secretName": "s3"},
        "env": env,
        "args": ["$(WORD)", "a 'b' $c"],
    }
    job = apply(**spec, **script(ENDLESS), restart={"maxFailures": 0})
    job.logs("""sees hello there ['hello', "a 'b' $c"] None""")
    assert "s3" in job.event("SecretsWithheld")["message"]
    job.until(lambda status: "progress" in status, phase="Running")

    faults.evict(job, 0)
    job.until(disruptions=1)
    step = job.until(reason="Training")["progress"]["step"]
    job.await_pods(1)
    status = job.until(lambda status: status["progress"]["step"] > step)
    assert counters(status) == {"attempt": 1, "failures": 0, "disruptions": 1, "restarts": 0}
    assert remote_states(endpoint, job) == ["RUNNING"]

    job.edit(suspend=True)
    job.until(phase="Suspended")
    assert remote_states(endpoint, job) == ["STOPPED"]
    job.edit(suspend=False)
    job.until(phase="Running", attempt=2)
    job.logs("sees hello")
    assert remote_states(endpoint, job) == ["RUNNING", "STOPPED"]

    kubectl("delete", "trainingjob", "-n", job.namespace, job.name)
    eventually(
        lambda: remote_states(endpoint, job) == ["STOPPED"] * 2, "the remote job to stop", 25
    )  # before a handover ends


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_killed_submitter_attaches_again_and_deletion_needs_no_operator(apply, cluster, endpoint, external):
    spec = {"runtime": "Ray", "ray": external(), "env": [{"name": "GREETING", "value": "hi"}]}
    job = apply(**spec, **script(ENDLESS))
    job.until(lambda status: "progress" in status, phase="Running")
    job.exec(0, "sh", "-c", "kill -KILL $(cat /proc/1/task/1/children)")
    job.logs("sees hi", times=2)
    assert counters(job.status) == {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0}

    kubectl("delete", "pod", "-n", job.namespace, job.pod_name(), "--force")
    job.until(disruptions=1, reason="Training")
    assert remote_states(endpoint, job) == ["RUNNING"]

    with faults.operator_away(cluster):
        kubectl("delete", "trainingjob", "-n", job.namespace, job.name)
        eventually(lambda: remote_states(endpoint, job) == ["STOPPED"], "the remote job to stop")
