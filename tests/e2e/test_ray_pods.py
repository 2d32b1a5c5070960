"""Ray clusters made of the job's own pods."""

import json

import pytest

from tests.e2e import faults
from tests.e2e.job import PROMPT_SECONDS, counters, script
from tests.e2e.ray_jobs import finish, on_ray, pid_of, stepping, steps, with_role
from tests.waiting import eventually

pytestmark = pytest.mark.ray

KILL_RAYLET_AT_BIRTH = """
until found=$(grep -lx raylet /proc/[0-9]*/comm 2>/dev/null); do sleep 0.02; done
kill -KILL $(echo $found | cut -d/ -f3)
"""
FREEZE_RAYLETS_HELPER = """
until found=$(grep -lzx '/[^ ]*/dashboard/agent[.]py' /proc/[0-9]*/cmdline 2>/dev/null); do sleep 0.02; done
kill -STOP $(echo "$found" | cut -d/ -f3)
"""
ASK_WITHOUT_TOKEN = "import ray; ray._raylet.GcsClient(address='127.0.0.1:6379').internal_kv_get(b'x', None, 5)"


@pytest.mark.disruptive
def test_a_driver_lives_through_the_loss_of_itself_a_worker_and_the_head(apply, cluster):
    with faults.calls_out() as packets, cluster.capacity("example.com/gpu", 2):
        resources = {"requests": {"cpu": "50m"}, "limits": {"cpu": "1500m", "memory": "2Gi"}}
        job = apply(**on_ray() | {"resources": resources}, **steps(), gpusPerNode=2, gpuResource="example.com/gpu")
        first = stepping(job, 1)
        offered = sorted((n.get("CPU", 0), n.get("GPU", 0), n["memory"]) for n in first["nodes"].values())
        assert offered == [(0, 0, 2**30), (2, 2, 2**31)]
        status = job.until(lambda status: len(status.get("progress", {}).get("metrics", {})) == 2, phase="Running")
        assert (status["rayCluster"], status["nodes"]["summary"]) == ("Pods", "1/1")
        assert status["progress"]["step"] >= 1

        stranger = job.exec(0, "env", "RAY_AUTH_TOKEN=wrong", "python3", "-c", ASK_WITHOUT_TOKEN, check=False)
        assert "Authentication" in stranger.stderr
        token = job.exec(0, "sh", "-c", "cat $RAY_AUTH_TOKEN_PATH")
        assert len(token) == 64
        assert token not in json.dumps(job.pods()) + job.story()

        faults.send(job, "KILL", first["pid"], node=0)
        second = stepping(job, 2)
        assert second["nodes"].keys() == first["nodes"].keys()  # the cluster stayed warm
        assert second["from"] >= 1
        assert (job.status["lastFailure"]["reason"], job.status["lastFailure"]["signal"]) == ("Killed", "SIGKILL")

        worker = job.pod_name(1)
        faults.evict(job, 1)
        status = job.until(disruptions=1)
        assert (status["phase"], status["reason"], status["lastFailure"]["pod"]) == ("Running", "Evicted", worker)
        step = job.until(reason="Training")["progress"]["step"]
        status = job.until(lambda status: status["progress"]["step"] > step + 1)
        assert counters(status) == {"attempt": 2, "failures": 1, "disruptions": 1, "restarts": 1}

        head, worker = job.pod(0), job.pod_name(1)
        faults.kill_container(head)
        third = stepping(job, 3)
        assert not third["nodes"].keys() & first["nodes"].keys()
        assert third["from"] > second["from"]
        assert job.pod_name(1) == worker  # the worker kept its GPUs, and joined the new head
        assert job.event("ContainerKilled")["message"].startswith(f"Ray's head pod {head['metadata']['name']}")

        assert counters(finish(job)) == {"attempt": 3, "failures": 2, "disruptions": 1, "restarts": 2}
        assert [pod["status"]["phase"] for pod in job.await_pods(2)] == ["Succeeded"] * 2
        assert packets() == 0
    services = cluster.get(f"{job.core}/services")["items"]
    assert [service["spec"]["clusterIP"] for service in services] == ["None"]


@pytest.mark.slow
def test_a_raylet_that_dies_as_it_starts_is_named_as_the_cause(apply):
    job = apply(**on_ray(), **script("pass"), restart={"maxFailures": 0})
    job.exec(1, "sh", "-c", KILL_RAYLET_AT_BIRTH, check=False)
    status = job.fails()
    assert "Ray's raylet was killed by SIGKILL" in status["message"]
    assert "Joined the Ray cluster" not in job.log(1)


@pytest.mark.slow
def test_a_raylet_that_gives_up_is_quoted(apply):
    job = apply(**on_ray(), **script("pass"), restart={"maxFailures": 0})
    job.exec(1, "sh", "-c", FREEZE_RAYLETS_HELPER, check=False)
    status = job.fails()
    assert status["reason"] == "RayNodeDied"
    assert "Timed out waiting for file" in status["message"]


def test_an_image_without_ray_says_so(apply, cluster):
    status = apply(**on_ray(), **script("pass"), image=cluster.settings["operatorImage"]).fails()
    assert status["reason"] == "RayMissing"
    assert "ray[default]" in status["message"]


TRAIN = """
import os, sys, tempfile, time, ray, ray.train, ray.data
from pathlib import Path
from ray.train.torch import TorchTrainer
from trainyard_agent import report

def loop():
    attempts = os.environ["TRAINYARD_ATTEMPT"]
    if earlier := ray.train.get_checkpoint():
        attempts = Path(earlier.to_directory(), "attempts").read_text() + attempts
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "attempts").write_text(attempts)
        ray.train.report({}, ray.train.Checkpoint.from_directory(folder))
    ray.train.get_all_reported_checkpoints()  # waits until it is committed
    for step in range(1, 4 if attempts.endswith(last) else 10**9):
        report(step=step, loss=1 / step)
        time.sleep(0.1)

last = sys.argv[1]
datasets = {"train": ray.data.range(10)} if "data" in sys.argv else None
scaling = ray.train.ScalingConfig(num_workers=1)
result = TorchTrainer(loop, scaling_config=scaling, datasets=datasets).fit()
report(output="s3://" + result.checkpoint.path)
"""


@pytest.fixture
def stored(namespace):
    return {"s3": {"secretName": "s3"}, "checkpoint": {"uri": f"s3://runs/{namespace}"}}


@pytest.mark.slow
@pytest.mark.disruptive
def test_ray_train_resumes_from_checkpoint_uri_after_a_lost_worker_which_costs_one_disruption(apply, cluster, stored):
    with faults.calls_out() as packets:
        job = apply(**on_ray(), **script(TRAIN), **stored, args=["2"], restart={"maxFailures": 0})
        job.until(lambda status: "loss" in status.get("progress", {}).get("metrics", {}))
        faults.evict(job)
        status = job.succeeds()
        assert packets() == 0
    assert counters(status) == {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 1}
    assert status["lastFailure"]["reason"] == "Evicted"
    assert status["output"].startswith(f"{stored['checkpoint']['uri']}/job-{job.uid[:8]}-1/")
    assert cluster.read(f"{status['output']}/attempts") == b"12"
    assert "State API" not in job.log()


@pytest.mark.slow
def test_ray_train_that_would_starve_ray_data_is_refused_with_the_arithmetic(apply, stored):
    status = apply(**on_ray(), **script(TRAIN), **stored, args=["1", "data"]).fails()
    assert (status["reason"], status["attempt"]) == ("NotEnoughResources", 1)
    assert "1 Ray Train workers x 1 CPU = 1, of the job's 1" in status["message"]


@pytest.mark.slow
def test_tune_runs_unchanged_and_the_dashboard_serves_the_state_api(apply, stored):
    tune = """
    from ray import tune
    from ray.util import state

    results = tune.Tuner(lambda c: {"y": (c["x"] - 2) ** 2}, param_space={"x": tune.grid_search([1, 2])}).fit()
    print("best:", results.get_best_result("y", "min").config, "nodes:", len(state.list_nodes()))
    print("kept in", results.filesystem.type_name, results.experiment_path)
    """
    job = apply(**on_ray(dashboard=True), **script(tune), **stored)
    job.succeeds()
    assert "best: {'x': 2} nodes: 2" in job.log(0)
    assert f"kept in s3 runs/{job.namespace}/" in job.log(0)


@pytest.mark.slow
def test_a_workers_own_exception_is_the_cause_and_so_is_a_missing_checkpoint_uri(apply):
    failing = """
    import os, tempfile, ray, ray.train
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    def work():
        raise ValueError("bad shard " + "." * 1000)  # longer than Ray Train quotes

    def loop():
        if attempt == "3":
            ray.train.report({}, ray.train.Checkpoint.from_directory(tempfile.mkdtemp()))
        elif ray.train.get_context().get_world_rank() == 1:
            work()

    if (attempt := os.environ["TRAINYARD_ATTEMPT"]) == "1":
        ray.get(ray.remote(work).remote())
    scaling = ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 0.5})
    DataParallelTrainer(loop, scaling_config=scaling).fit()
    """
    job = apply(**on_ray(), **script(failing), restart={"maxFailures": 9})
    for failures, who in enumerate(["a Ray worker", "Ray Train's rank 1"], start=1):
        status = job.until(failures=failures)
        assert status["message"].startswith(f"The driver (pod {job.pod_name(0)}")
        assert "raised ValueError: bad shard ..." in status["message"]
        assert f"(in {who}, at train.py:6)" in status["message"]
        assert 'raise ValueError("bad shard "' in status["lastFailure"]["message"]
    status = job.fails()
    assert counters(status) == {"attempt": 3, "failures": 3, "disruptions": 0, "restarts": 2}
    assert status["reason"] == "CheckpointNotShared"
    assert "Set checkpoint.uri" in status["message"]


@pytest.mark.slow
def test_a_dead_ray_process_costs_its_pod_and_a_suspension_all_of_them(apply):
    job = apply(**on_ray(), **steps())
    stepping(job, 1)
    faults.send(job, "KILL", pid_of(job, 1, "raylet"), node=1)
    status = job.until(failures=1)
    assert (status["attempt"], status["reason"]) == (1, "Killed")
    assert "Ray's raylet was killed by SIGKILL" in status["message"]
    job.until(reason="Training")

    faults.send(job, "KILL", pid_of(job, 0, "gcs_server"), node=0)
    assert "Ray's gcs_server was killed by SIGKILL" in job.until(attempt=2)["message"]
    stepping(job, 2)

    job.edit(suspend=True)
    job.until(phase="Suspended")
    eventually(lambda: not job.pods(), "the pods to go")
    job.edit(suspend=False, nodes=2)
    resumed = stepping(job, 3)
    assert (len(resumed["nodes"]), len(with_role(job, "worker"))) == (3, 2)
    assert resumed["from"] > 1
    assert counters(finish(job)) == {"attempt": 3, "failures": 2, "disruptions": 0, "restarts": 1}


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_powered_off_worker_is_replaced(apply, cluster):
    doomed = faults.node_without_operator(cluster)
    prefer = {
        "weight": 50,
        "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [doomed]}]},
    }
    spec = on_ray()
    safe = {"spec": {"nodeSelector": {"kubernetes.io/hostname": ({"node1", "node2"} - {doomed}).pop()}}}
    spec["ray"]["head"] = spec["ray"]["head"] | {"podTemplate": safe}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [prefer]}}
    job = apply(**spec, **steps(), podTemplate={"spec": {"affinity": affinity}}, restart={"maxFailures": 0})
    stepping(job, 1)
    assert job.pod(1)["spec"]["nodeName"] == doomed
    with faults.powered_off(cluster, doomed):
        assert job.until(disruptions=1, seconds=PROMPT_SECONDS)["reason"] == "NodeLost"
        job.until(reason="Training", seconds=PROMPT_SECONDS)
        job.exec(0, "touch", "/tmp/done")
        status = job.until(phase="Succeeded")
    assert counters(status) == {"attempt": 1, "failures": 0, "disruptions": 1, "restarts": 0}
