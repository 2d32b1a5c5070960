"""Suspension, the deadline, the TTL and the timeouts, alone and in pairs."""

import itertools
import time

import pytest

from tests.e2e.cluster import kubectl
from tests.e2e.job import counters, script
from tests.waiting import eventually

FIRST_WAITS = script("""
    import os, signal, sys
    from trainyard_agent import report
    def save(*_):
        report(step=5, checkpoint="/saved/5")
        sys.exit(0)
    signal.signal(signal.SIGTERM, save)
    print("up", os.environ["WORLD_SIZE"], os.environ.get("TRAINYARD_RESUME_FROM"))
    os.environ["TRAINYARD_ATTEMPT"] != "1" or signal.pause()
""")


def test_a_suspended_job_saves_has_no_pods_and_resumes_as_edited(apply):
    job = apply(nodes=2, restart={"maxFailures": 0}, **FIRST_WAITS)
    job.logs("up 2 None", 2)
    job.edit(suspend=True)
    kubectl("wait", "-n", job.namespace, "--for=condition=Suspended", "--timeout=180s", "tj/job")
    eventually(lambda: not job.pods(), "the pods to go", 2)  # the condition says that they have gone
    assert job.status["checkpoint"]["step"] == 5

    job.edit(nodes=1, suspend=False)
    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 0, "disruptions": 0, "restarts": 0}
    assert "lastFailure" not in status
    assert "up 1 /saved/5" in job.log()


def test_neither_the_deadline_nor_the_ttl_runs_during_suspension(cluster, apply):
    job = apply(suspend=True, timeouts={"activeSeconds": 25}, ttlSecondsAfterFinished=0, **script("pass"))
    before = job.until(phase="Suspended")
    timer = apply("timer", timeouts={"activeSeconds": 26}, **FIRST_WAITS)
    status = timer.fails()
    assert (status["reason"], status["checkpoint"]["step"]) == ("DeadlineExceeded", 5)
    assert counters(status) == {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0}
    assert (job.status, job.pods()) == (before, [])

    job.edit(suspend=False)
    assert job.until(phase="Succeeded")["attempt"] == 1
    eventually(lambda: not cluster.get(job.path) and not job.pods(), "the TTL to remove the job")


def test_a_finished_job_never_changes_but_takes_a_ttl(cluster, apply):
    job = apply(timeouts={"activeSeconds": 1}, nodeSelector={"no": "node"}, **FIRST_WAITS)
    status = job.fails()
    assert (status["reason"], job.pods()) == ("DeadlineExceeded", [])
    versions = job.versions()
    next(versions)
    job.edit(suspend=True, timeouts={"activeSeconds": 600})
    job.edit(suspend=False, ttlSecondsAfterFinished=3)
    eventually(lambda: not cluster.get(job.path), "the TTL to remove the job")
    assert [version["status"] for version in itertools.islice(versions, 3)] == [status] * 3  # two edits, and its end


def test_startup_seconds_ends_a_job_whose_pod_cannot_start(apply):
    job = apply(s3={"secretName": "absent"}, timeouts={"startupSeconds": 25}, **FIRST_WAITS)
    status = job.fails()
    assert status["reason"] == "StartupTimeout"
    assert "SecretMissing" in status["message"]


@pytest.mark.disruptive
def test_two_half_scheduled_jobs_both_finish_and_the_younger_yields(cluster, apply):
    """Scheduling gates stand in for the bad luck that gives each job one of the two GPUs."""
    gated = {"spec": {"schedulingGates": [{"name": "example.com/test"}]}}
    spec = {"nodes": 2, "gpusPerNode": 1, "timeouts": {"gangSeconds": 10}, "podTemplate": gated, **script("pass")}

    with cluster.capacity("nvidia.com/gpu", 1):
        older = apply("older", **spec)
        born = time.time()
        eventually(lambda: time.time() > born + 1, "the next creation time")
        younger = apply("younger", **spec)
        for job in (older, younger):
            job.await_pods(2)
            job.ungate(0)
            job.until(lambda status: status["nodes"]["ready"] == 1)
        for job in (older, younger):
            job.ungate(1)

        assert "1/2 pods" in younger.until(reason="GangTimeout")["message"]
        older.succeeds()
        younger.pod(1, lambda pod: "schedulingGates" in pod["spec"])  # or rank 0 might wait out gangSeconds again
        younger.ungate(0)
        younger.ungate(1)
        assert younger.succeeds()["attempt"] == 1
    assert "GangTimeout" not in older.story()


def test_rank_0_may_come_late(apply):
    gated = {"spec": {"schedulingGates": [{"name": "example.com/test"}]}}
    job = apply(nodes=2, podTemplate=gated, **script("import os; print('master', os.environ['MASTER_ADDR'])"))
    job.await_pods(2)
    for rank in (1, 0):
        assert "master" not in job.log()
        job.ungate(rank)
        job.until(lambda status, rank=rank: rank == 0 or status["nodes"]["ready"] == 1)
    job.succeeds()
    assert f"master {job.pod(0)['status']['podIP']}" in job.log(1)
