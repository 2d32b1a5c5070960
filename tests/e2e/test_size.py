"""Elastic jobs and spares on the cluster."""

import contextlib
import os
import re
import subprocess
import sys

import pytest

from tests.cli.command import runner
from tests.e2e import faults, ray_jobs
from tests.e2e.cluster import kubectl
from tests.e2e.job import SMALL, counters, example, script
from tests.e2e.test_snapshots import APART, steps_on
from tests.trainers.ranks import QUIET
from tests.waiting import eventually

GPU = "nvidia.com/gpu"
LOSS = re.compile(r"step (\d+) on \d ranks: loss (\S+)")


@pytest.fixture
def elastic(apply, namespace):
    """Return a function that applies the example, without an end."""
    return lambda **more: apply(**example("elastic", namespace) | {"args": ["99999"]} | more)


def trains_on(job, nodes, after=0):
    """Wait until an attempt later than `after` has taken some steps on so many nodes."""
    status = job.until(lambda s: s["nodes"]["training"] == nodes and s["attempt"] > after, phase="Running")
    return steps_on(job, status["attempt"], count=2)


def assert_losses_of_one_process(log, namespace, tmp_path):
    losses = [(int(step), float(loss)) for step, loss in LOSS.findall(log)]
    last = max(step for step, _ in losses)
    text = example("elastic", namespace)["code"]["files"]["train.py"].replace("time.sleep(0.2)", "pass")
    text = text.replace('("gloo")', '("gloo", store=dist.HashStore(), rank=0, world_size=1)')
    alone = subprocess.check_output(
        [sys.executable, "-c", text, str(last)], env=os.environ | QUIET, cwd=tmp_path, text=True
    )
    expected = {int(step): pytest.approx(float(loss), abs=1e-4) for step, loss in LOSS.findall(alone)}
    assert {step for step, _ in losses} == expected.keys()
    assert losses == [(step, expected[step]) for step, _ in losses]


def test_kubectl_scale_shrinks_and_grows_a_job_which_trains_as_one_process_would(elastic, namespace, tmp_path):
    job = elastic()
    status = trains_on(job, 3)
    for nodes in (1, 2):
        kubectl("scale", "-n", namespace, "trainingjob/job", f"--replicas={nodes}")
        status = trains_on(job, nodes, after=status["attempt"])
        job.await_pods(nodes)
    assert (status["failures"], status["disruptions"], status["restarts"], status["time"]["lostSteps"]) == (0, 0, 0, 0)
    assert status["checkpoint"] == {"uri": "", "resumedFrom": "Memory"}
    assert ([attempt["nodes"] for attempt in status["attempts"]][-3:], status.get("warnings")) == ([3, 1, 2], None)
    assert_losses_of_one_process(job.log(0), namespace, tmp_path)


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_job_takes_the_room_that_there_is_and_gives_way_to_a_more_urgent_one(cluster, apply, elastic, namespace):
    urgency = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": namespace}}
    with contextlib.ExitStack() as stack:
        cluster.send("POST", classes := "/apis/scheduling.k8s.io/v1/priorityclasses", urgency | {"value": 100})
        stack.callback(cluster.send, "DELETE", f"{classes}/{namespace}")
        stack.enter_context(cluster.capacity(GPU, 1))
        job = elastic(gpusPerNode=1)
        status = trains_on(job, 2)
        assert f"2 of 3 nodes. Its other pods wait: 0/2 nodes are available: 2 Insufficient {GPU}" in status["message"]
        waits = script("import signal; signal.pause()") | {"scheduling": {"priorityClassName": namespace}}
        urgent = apply("urgent", gpusPerNode=1, **waits)
        urgent.until(phase="Running")
        status = trains_on(job, 1, after=status["attempt"])
        assert (status["lastFailure"]["reason"], status["disruptions"], status["failures"]) == ("Preempted", 1, 0)
        cluster.send("DELETE", urgent.path)
        status = trains_on(job, 2, after=status["attempt"])
    assert (status["resizes"], status["time"]["lostSteps"]) == (2, 0)


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_job_whose_node_loses_power_goes_on_from_the_other_nodes_memory(cluster, elastic):
    job, node = elastic(nodes=2, podTemplate=APART), faults.node_without_operator(cluster)
    status = trains_on(job, 2)
    assert {pod["spec"]["nodeName"] for pod in job.pods()} == set(faults.NODES)
    with faults.powered_off(cluster, node):
        status = trains_on(job, 1, after=status["attempt"])
        assert (status["disruptions"], status["checkpoint"]["resumedFrom"]) == (1, "Memory")
        assert trains_on(job, 2, after=status["attempt"])["time"]["lostSteps"] <= 2


@pytest.mark.slow
def test_a_warm_spare_takes_rank_0_with_its_artifacts_and_goes_with_the_job(elastic, kept, namespace, tmp_path):
    files = example("elastic", namespace)["code"]["files"]
    note = "import os; os.makedirs('out', exist_ok=True); print('warm', 'torch' in __import__('sys').modules)\n"
    note += "os.environ['RANK'] == '0' and open('out/starts', 'a').write(os.environ['TRAINYARD_ATTEMPT'])\n"
    text = note + files["train.py"].replace(
        "    time.sleep", "    if os.path.exists('/tmp/done'): break\n    time.sleep"
    )
    job = elastic(nodes=1, elastic=None, spareNodes=1, artifacts={"paths": ["out"], "quietSeconds": 1}, **script(text))
    job.until(lambda status: status.get("artifacts") and status["group"]["size"].get("imports"))
    lost, spare = (pod["metadata"]["name"] for pod in job.pods())
    job.until(lambda status: status["nodes"]["spare"] == 1)
    faults.evict(job, 0)
    status = steps_on(job, 2, count=2)
    eventually(lambda: lost not in [pod["metadata"]["name"] for pod in job.pods()], "the evicted pod to go")
    assert (job.pod_name(0), "warm True" in job.log(0), status["time"]["lostSteps"]) == (spare, True, 0)
    job.until(lambda status: status["nodes"]["spare"] == 1)
    job.exec(0, "touch", "/tmp/done")
    assert counters(job.succeeds()) == {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 1}
    assert [pod["metadata"]["name"] for pod in job.await_pods(1)] == [spare]
    kept(job).download(tmp_path / "got")
    assert (tmp_path / "got/out/starts").read_text() == "12"
    assert lost in {line.pod for line in kept(job).logs(rank=0)}


@pytest.mark.slow
def test_trainyard_scale_restarts_a_job_that_is_not_elastic_and_kubectl_names_it(elastic, monkeypatch, capfdbinary):
    job = elastic(nodes=1, elastic=None)
    trains_on(job, 1)
    refused = kubectl("scale", "-n", job.namespace, "trainingjob/job", "--replicas=2", check=False)
    assert "trainyard scale does that for you" in refused.stderr
    assert runner(monkeypatch, capfdbinary)("scale", "job", "--nodes", "2", "-n", job.namespace).code == 0
    status = trains_on(job, 2)
    assert (status["failures"], status["disruptions"], status["time"]["lostSteps"]) == (0, 0, 0)


@pytest.mark.slow
def test_a_built_in_trainer_with_a_global_batch_is_resized_from_memory(apply, mnist):
    job = apply(nodes=2, elastic={"minNodes": 1}, **mnist(globalBatchSize=32, epochs=9999))
    status = trains_on(job, 2)
    job.edit(nodes=1)
    status = trains_on(job, 1, after=status["attempt"])
    assert (status["checkpoint"]["resumedFrom"], status["time"]["lostSteps"], status.get("warnings")) == (
        "Memory",
        0,
        None,
    )
    assert "1 rank(s) on cpu, batch 32" in job.log(0)


WORKERS = """
import time, ray
from trainyard_agent import report
ray.init()
while True:
    report(cpus=int(ray.cluster_resources().get("CPU", 0)))
    time.sleep(0.5)
"""


@pytest.mark.slow
@pytest.mark.ray
def test_on_ray_nodes_adds_and_removes_workers_while_the_driver_runs(apply, cluster):
    job = apply(image=cluster.settings["trainerImage"], elastic={"minNodes": 1}, **ray_jobs.on_ray(), **script(WORKERS))
    for nodes in (1, 2, 1):
        job.edit(nodes=nodes)
        job.until(
            lambda s, n=nodes: s.get("progress", {}).get("metrics") == {"cpus": str(n)} and s["nodes"]["training"] == n
        )
    eventually(lambda: len(job.pods()) == 2, job.story)
    assert (counters(job.status), job.status["resizes"]) == (
        {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0},
        2,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hf-trainer", "lightning"])
def test_an_unedited_trainer_script_shrinks_and_grows_from_memory(apply, cluster, namespace, name):
    spec = example(name, namespace) | {"args": ["1000000"], "elastic": {"minNodes": 1}, "resources": SMALL}
    job = apply(image=cluster.settings["trainerImage"], **spec)
    status = trains_on(job, 2)
    for nodes in (1, 2):
        job.edit(nodes=nodes)
        status = trains_on(job, nodes, after=status["attempt"])
        assert (status["checkpoint"]["resumedFrom"], status.get("warnings")) == ("Memory", None), job.story()
    assert (status["resizes"], status["restarts"], status["time"]["lostSteps"]) == (2, 0, 0)
