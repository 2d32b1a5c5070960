"""Snapshots in memory, probes and drill on the cluster, with default settings."""

import re

import pytest

from tests.cli.command import move_in, runner
from tests.e2e import faults
from tests.e2e.job import SMALL, counters, script
from trainyard_checkpoint.storage import locate

PROGRAM = """
import hashlib, os, sys, time, torch, torch.distributed as dist
from trainyard_agent import report
from trainyard_checkpoint import Checkpointer
dist.init_process_group("gloo")
torch.manual_seed(0)
layers = torch.nn.Sequential(torch.nn.Linear(8, 9), torch.nn.BatchNorm1d(9), torch.nn.Dropout(), torch.nn.Linear(9, 1))
model = torch.nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.Adam(model.parameters(), fused=True)
torch.manual_seed(dist.get_rank())
checkpoints = Checkpointer({"model": model, "optimizer": optimizer})
for step in range(checkpoints.restore() + 1, int(sys.argv[1]) + 1):
    time.sleep(0.3)
    optimizer.zero_grad(), model(torch.randn(4, 8)).square().mean().backward(), optimizer.step()
    print("step", step, os.getpid(), hashlib.sha256(str(layers[0].weight.tolist()).encode()).hexdigest()[:8])
    report(step=step)
    checkpoints.step(step)
checkpoints.close()
"""
SPREAD = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
APART = {
    "spec": {"topologySpreadConstraints": [SPREAD | {"labelSelector": {"matchLabels": {"trainyard.dev/job": "job"}}}]}
}


@pytest.fixture
def saving(apply, namespace):
    location = {"checkpoint": {"uri": f"s3://runs/{namespace}/run"}, "s3": {"secretName": "s3"}}
    return lambda program=PROGRAM, **more: apply(**({"nodes": 2, "args": ["9999"]} | location | script(program) | more))


def steps_on(job, attempt, count=5):
    """Wait until the attempt has taken some steps, and return the status."""

    def far_enough(status):
        last = status.get("attempts", [{}])[-1]
        began = "firstStep" in last and last["number"] == attempt
        return began and status["progress"]["step"] >= last["firstStep"] + count

    return job.until(far_enough, attempt=attempt)


def test_a_killed_rank_and_a_killed_pod_each_go_on_from_memory(saving):
    job = saving(timeouts={"graceSeconds": 1})
    steps_on(job, 1)
    faults.send(job, "KILL", re.findall(r"step \d+ (\d+)", job.log(1))[-1])
    steps_on(job, 2)
    faults.kill_container(job.pod(1))
    status = steps_on(job, 3, count=2)

    assert status["checkpoint"] == {"uri": "", "resumedFrom": "Memory"}
    done = re.findall(r"step (\d+) \d+ (\w+)", job.log(0))
    assert len(dict(done)) == len(set(done)), "a step that was done again gave other weights"
    assert len(done) - len(set(done)) == status["time"]["lostSteps"] < status["attempts"][0]["lastStep"]
    assert job.log(0).count("from memory") == 2


HUNGRY = """
import os, sys, time, torch
from trainyard_checkpoint import Checkpointer
state = {"weights": torch.ones(25_000_000)}
checkpoints = Checkpointer({"state": state})
for step in range(checkpoints.restore() + 1, 9):
    time.sleep(0.2)
    checkpoints.step(step)
hoard = b"x" * int(sys.argv[1])
checkpoints.close()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "hoard", "attempts", "words"),
    [("500Mi", 0, 1, "they need 200 MB in the pod of rank 0"), ("1000Mi", 640 << 20, 2, "ran out of memory")],
    ids=["they do not fit", "the program needs the memory later"],
)
def test_a_job_that_fitted_its_memory_limit_still_succeeds(saving, limit, hoard, attempts, words):
    resources = SMALL | {"limits": {"memory": limit}}
    job = saving(HUNGRY, nodes=1, args=[str(hoard)], resources=resources, restart={"maxFailures": 0})
    assert counters(job.succeeds()) == {"attempt": attempts, "failures": 0, "disruptions": 0, "restarts": 0}
    assert words in job.event("SnapshotsOff")["message"]


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_dead_node_is_found_by_probes_and_its_rank_goes_on_from_the_other_nodes_memory(cluster, saving):
    job, node = saving(podTemplate=APART, timeouts={"graceSeconds": 1}), faults.node_without_operator(cluster)
    steps_on(job, 1)
    assert {pod["spec"]["nodeName"] for pod in job.pods()} == set(faults.NODES)
    with faults.powered_off(cluster, node):
        status = steps_on(job, 2, count=1)
    assert (counters(status)["disruptions"], status["checkpoint"]["resumedFrom"]) == (1, "Memory")
    assert "neither the operator nor the other pods for 4 s" in status["lastFailure"]["message"]


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_pod_that_is_cut_off_from_the_operator_alone_is_not_lost(cluster, saving):
    job, node = saving(podTemplate=APART, timeouts={"graceSeconds": 1}), faults.node_without_operator(cluster)
    steps_on(job, 1)
    with faults.dropping(node, "-p", "tcp", "-m", "multiport", "--ports", "8443"):
        job.until(lambda status: "AgentSilent" in status.get("warnings", []))
    done = len(job.log(0).splitlines())
    status = job.until(lambda status: status["progress"]["step"] > done)
    assert counters(status) == {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0}


@pytest.mark.slow
def test_drill_on_the_cluster_leaves_nothing_behind(cluster, namespace, kept, monkeypatch, tmp_path, capfdbinary):
    (move_in(monkeypatch, tmp_path) / "train.py").write_text(PROGRAM)
    for name, value in cluster.s3_variables.items():
        monkeypatch.setenv(name, value)
    flags = ["--nodes", "2", "--cpu", "100m", "--checkpoint", f"s3://runs/{namespace}", "--s3-secret", "s3"]
    done = runner(monkeypatch, capfdbinary)("drill", "train.py", "-n", namespace, *flags, "--", "12")
    assert (done.code, "in memory" in done.out, "resumes exactly" in done.out) == (0, True, True), done
    assert locate(f"s3://runs/{namespace}").names() == []
    assert not cluster.get(f"/apis/trainyard.dev/v1alpha1/namespaces/{namespace}/trainingjobs")["items"]
