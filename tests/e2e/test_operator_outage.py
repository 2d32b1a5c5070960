"""The operator dies, and no job is lost, doubled or restarted for it."""

import contextlib

import pytest

from tests.e2e import faults, outages
from tests.e2e.faults import loop, stepping
from tests.e2e.job import counters, script

pytestmark = pytest.mark.disruptive


@pytest.mark.slow
def test_training_goes_on_and_recovery_waits(cluster, apply):
    healthy = apply("healthy", timeouts={"progressSeconds": 3}, **loop())
    broken = apply("broken", **loop())
    stepping(healthy)
    pid = stepping(broken)
    step = healthy.until(lambda status: "progress" in status)["progress"]["step"]

    with faults.operator_away(cluster):
        faults.send(broken, "KILL", pid)
        healthy.logs("Cannot report to the operator")
    status = broken.succeeds()
    assert (status["attempt"], status["failures"], status["lastFailure"]["reason"]) == (2, 1, "Killed")
    assert healthy.until(lambda status: status["progress"]["step"] > step + 200)["attempt"] == 1


@pytest.mark.slow
def test_a_paused_operator_does_not_take_its_own_absence_for_silence(cluster, apply):
    outages.settled(cluster)
    job = apply(**script("import time; time.sleep(28); print('waited'); time.sleep(8)"))
    job.until(phase="Running")
    with contextlib.ExitStack() as stack:
        for operator in cluster.operator_pods():
            faults.kill_container(operator, "SIGSTOP")
            stack.callback(faults.kill_container, operator, "SIGCONT")
        job.logs("] waited\n")
    assert job.succeeds()["attempt"] == 1


def test_it_is_killed_in_mid_restart(cluster, apply):
    program = """
        import os, signal
        if os.environ["TRAINYARD_ATTEMPT"] == "1":
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
            print("up")
            signal.sigwait([signal.SIGTERM] if os.environ["RANK"] == "1" else [signal.SIGUSR1])
    """
    job = apply(nodes=2, restart={"maxFailures": 0}, **script(program))
    job.logs("] up\n", 2)
    faults.evict(job)
    job.until(lambda status: status["group"]["stage"] == "Stopping")
    with faults.operator_away(cluster):
        faults.send(job, "USR1", 1, node=0)
    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 1}
    assert status["lastFailure"]["reason"] == "Evicted"


@pytest.mark.slow
def test_max_failures_holds_across_operators(cluster, namespace, apply):
    program = f"""
        import boto3, os, uuid
        boto3.client("s3").put_object(Bucket="runs", Key=f"{namespace}/{{uuid.uuid4()}}")
        raise SystemExit(1)
    """
    job = apply(restart={"maxFailures": 2}, s3={"secretName": "s3"}, **script(program))
    job.until(lambda status: status["failures"] >= 1)
    with faults.operator_away(cluster):
        pass
    assert job.fails()["failures"] == 3
    assert cluster.s3.list_objects_v2(Bucket="runs", Prefix=namespace)["KeyCount"] == 3


@pytest.mark.slow
def test_a_suspension_edit_and_resumption_that_it_missed_take_effect(cluster, apply):
    job = apply(**script("import os, signal; os.environ['WORLD_SIZE'] == '2' or signal.pause()"))
    job.until(phase="Running")
    with faults.operator_away(cluster):
        job.edit(suspend=True)
        job.edit(nodes=2, suspend=False)
    assert counters(job.succeeds()) == {"attempt": 2, "failures": 0, "disruptions": 0, "restarts": 0}
