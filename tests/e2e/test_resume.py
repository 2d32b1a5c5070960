"""Checkpoints on S3, through real faults."""

import io
import signal

import pytest
import torch

from tests.e2e import faults
from tests.e2e.job import counters, script
from tests.waiting import eventually

RANK_IN_POD = """
import glob, json, os, sys
notes = {int(os.path.basename(path).split(".")[0]): path for path in glob.glob("/trainyard/run/attempts/*/*.note")}
[pid] = [pid for pid, path in notes.items() if json.loads(open(path).readline()[9:])["rank"] == 3]
os.kill(pid, int(sys.argv[1]))
"""


def weights(cluster, status):
    return torch.load(io.BytesIO(cluster.read(status["output"])))["model"]


@pytest.mark.slow
def test_mnist_on_four_ranks_ends_with_the_same_bits_after_three_different_faults(cluster, apply, mnist):
    def spec(run):
        asked = mnist(run, epochs=24)
        asked["checkpoint"]["everySteps"] = 25
        return asked | {"nodes": 2, "processesPerNode": 2, "timeouts": {"progressSeconds": 20}}

    def trains(attempt):
        job.until(phase="Running", attempt=attempt)
        eventually(lambda: "] epoch " in job.log(0).partition(f"Starting attempt {attempt}")[2], job.story)

    undisturbed = apply("undisturbed", **spec("undisturbed")).succeeds()
    job = apply(**spec("disturbed"))
    trains(1)
    job.exec(1, "python3", "-c", RANK_IN_POD, signal.SIGKILL.value)
    trains(2)
    faults.evict(job)
    trains(3)
    job.exec(1, "python3", "-c", RANK_IN_POD, signal.SIGSTOP.value)

    status = job.succeeds()
    assert counters(status) == {"attempt": 4, "failures": 2, "disruptions": 1, "restarts": 3}
    assert 0 < status["resumedFrom"]["step"] < status["checkpoint"]["step"] == 24 * 32
    expected, found = weights(cluster, undisturbed), weights(cluster, status)
    assert all(torch.equal(found[name], expected[name]) for name in expected)


@pytest.mark.slow
def test_another_jobs_checkpoint_is_resumed_only_if_it_matches(apply, mnist):
    apply("first", **mnist(epochs=1)).succeeds()
    assert apply("unlike", **mnist(epochs=2, seed=5)).fails()["reason"] == "CheckpointMismatch"
    resumed = apply("longer", **mnist(epochs=2)).succeeds()["resumedFrom"]
    assert (resumed["job"], resumed["step"]) == ("first", 32)


def test_a_node_local_checkpoint_folder_is_refused_before_training(apply, mnist):
    status = apply(nodes=2, **mnist() | {"checkpoint": {"uri": "/tmp/run"}}).fails()
    assert (status["reason"], status["attempt"]) == ("CheckpointNotShared", 1)
    assert not status.get("progress", {}).get("step")


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_cut_off_attempt_that_still_reaches_s3_cannot_commit(cluster, namespace, apply):
    program = f"""
        import boto3, os, time
        from trainyard_agent import JobError
        from trainyard_checkpoint import Checkpointer
        state, attempt = {{"author": ""}}, os.environ["TRAINYARD_ATTEMPT"]
        checkpoints, s3 = Checkpointer({{"state": state}}), boto3.client("s3")
        step = checkpoints.restore()
        state["author"] = attempt
        try:
            while attempt == "1":
                step += 1
                checkpoints.save(step)
                time.sleep(0.5)
        except JobError as error:
            s3.put_object(Bucket="runs", Key="{namespace}/verdict", Body=error.reason)
            raise
        s3.get_waiter("object_exists").wait(Bucket="runs", Key="{namespace}/verdict", WaiterConfig={{"Delay": 1}})
        checkpoints.save(step + 1)
        checkpoints.close()
    """
    node = faults.node_without_operator(cluster)
    there = {"weight": 1, "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}}
    template = {"spec": {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [there]}}}}
    location = {"checkpoint": {"uri": f"s3://runs/{namespace}/run"}, "s3": {"secretName": "s3"}}
    job = apply(podTemplate=template, restart={"maxFailures": 0}, **location, **script(program))
    job.until(lambda status: "checkpoint" in status)
    assert job.pod()["spec"]["nodeName"] == node

    with faults.cut_off(cluster, node):
        status = job.until(phase="Succeeded")
    assert cluster.read(f"s3://runs/{namespace}/verdict") == b"CheckpointTaken"
    assert (status["lastFailure"]["reason"], status["attempt"]) == ("NodeLost", 2)
    assert status["checkpoint"]["step"] == status["resumedFrom"]["step"] + 1
