"""Ray jobs with several kinds of worker, and KubeRay's autoscaler on nodes that only claim to have GPUs."""

import json

import pytest

from tests.e2e import faults
from tests.e2e.cluster import kubectl
from tests.e2e.job import counters, example, script
from tests.e2e.ray_jobs import WORKER, finish, on_ray, upload_ratings, with_role
from tests.waiting import eventually

pytestmark = pytest.mark.ray
GPU = "example.com/gpu"
ON_BOTH = ["Pods", pytest.param("KubeRay", marks=pytest.mark.kuberay)]

# The driver holds as many one-GPU actors as the file /tmp/wanted says, and prints where they are.
ACTORS = script("""
    import json, os, time, ray
    from trainyard_agent import report

    @ray.remote(num_gpus=1, num_cpus=0, max_restarts=-1, max_task_retries=-1)
    class Holder:
        def group(self, count):
            report(step=count)
            return ray.get_runtime_context().get_node_labels()["trainyard.dev/group"]

    ray.init()
    print("at the start:", json.dumps(sorted(node["Labels"].get("trainyard.dev/group", "") for node in ray.nodes())))
    held = []
    while not os.path.exists("/tmp/done"):
        wanted = int(open("/tmp/wanted").read() or len(held)) if os.path.exists("/tmp/wanted") else 0
        if wanted != len(held):
            held = held[:wanted] + [Holder.remote() for _ in range(wanted - len(held))]
            print(f"holding {wanted}:", ray.get([holder.group.remote(wanted) for holder in held]))
        time.sleep(0.2)
""") | {"gpuResource": GPU}


def in_group(job, name):
    return [pod for pod in job.pods() if pod["metadata"]["labels"].get("trainyard.dev/group") == name]


def want(job, count):
    job.exec(0, "sh", "-c", f"echo {count} > /tmp/wanted")


def nodes(job, summary):
    return job.until(lambda status: status.get("nodes", {}).get("summary") == summary, reason="Training")


def test_movielens_prepares_on_its_cpu_group_and_trains_on_the_main_worker(apply, cluster, namespace):
    spec = example("movielens", namespace) | on_ray(groups=[{"name": "cpu", "resources": WORKER}]) | {"nodes": 1}
    spec["trainer"]["movielens"] |= {"data": upload_ratings(cluster, namespace), "epochs": 3, "batchSize": 50}
    spec["trainer"]["movielens"]["learningRate"] = 0.01
    job = apply(**spec, restart={"maxFailures": 0})
    job.logs("on the workers of cpu")
    ran = [job.exec(rank, "sh", "-c", "cat /tmp/ray/session_latest/logs/worker-*.out; true") for rank in (1, 2)]
    assert ["MapBatches" in text for text in ran] == [False, True]
    status = job.succeeds()
    assert float(status["progress"]["metrics"]["rmse"]) < 0.4  # the ratings' own deviation is 0.96
    assert (status["attempt"], status["progress"]["percent"], status["nodes"]["desired"]) == (1, 100, 2)
    assert cluster.read(status["output"])


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.parametrize("kind", ON_BOTH)
def test_the_driver_waits_for_every_group_and_a_lost_worker_returns_to_its_own(apply, cluster, kind):
    job = apply(**ACTORS, **on_ray(kind, groups=[{"name": "gpu", "gpusPerNode": 1, "resources": WORKER}]))
    assert f"Insufficient {GPU}" in job.until(reason="Unschedulable")["message"]
    with cluster.capacity(GPU, 1):
        assert [
            name for name in json.loads(job.logs("at the start").partition("start: ")[2].split("\n")[0]) if name
        ] == ["gpu", "workers"]
        want(job, 1)
        job.logs("holding 1: ['gpu']")
        [lost] = in_group(job, "gpu")
        kubectl("delete", "pod", lost["metadata"]["name"], "-n", job.namespace)
        assert job.until(disruptions=1)["lastFailure"]["pod"] == lost["metadata"]["name"]
        nodes(job, "2/2")
        [new] = in_group(job, "gpu")
        assert new["spec"]["containers"][0]["resources"]["limits"] == {GPU: "1"}
        assert counters(finish(job)) == {"attempt": 1, "failures": 0, "disruptions": 1, "restarts": 0}


@pytest.mark.slow
def test_ray_train_workers_that_fit_no_group_fail_at_once(apply):
    driver = script("""
        from ray.train import ScalingConfig
        from ray.train.torch import TorchTrainer
        TorchTrainer(lambda: None, scaling_config=ScalingConfig(num_workers=1, resources_per_worker={"CPU": 2})).fit()
    """)
    status = apply(**driver, **on_ray(groups=[{"name": "cpu", "resources": WORKER}])).fails()
    assert (status["reason"], status["attempt"]) == ("NotEnoughResources", 1)
    assert "workers (1 x 1 CPU and 0 GPU) for 0, cpu (1 x 1 CPU and 0 GPU) for 0" in status["message"]


@pytest.mark.kuberay
@pytest.mark.disruptive
def test_the_autoscaler_adds_and_removes_workers_and_only_a_real_loss_is_counted(apply, cluster):
    group = {"name": "gpu", "nodes": 0, "maxNodes": 2, "idleSeconds": 5, "gpusPerNode": 1, "resources": WORKER}
    job = apply(**ACTORS, **on_ray(None, groups=[group]))
    job.logs("at the start")
    assert (nodes(job, "1/1")["rayCluster"], in_group(job, "gpu")) == ("KubeRay", [])

    [head], token = with_role(job, "head"), "/var/run/secrets/kubernetes.io/serviceaccount/token"
    inside = ("exec", "-n", job.namespace, head["metadata"]["name"], "-c")
    assert [
        kubectl(*inside, name, "--", "test", "-e", token, check=False).returncode for name in ("autoscaler", "trainer")
    ] == [0, 1]

    want(job, 2)
    assert f"Insufficient {GPU}" in job.event("ScaleUpWaiting")["message"]
    with cluster.capacity(GPU, 1):
        job.logs("holding 2: ['gpu', 'gpu']")
        job.until(lambda status: status.get("progress", {}).get("step") == 2)
        nodes(job, "3/3")
        want(job, 1)
        nodes(job, "2/2")
        eventually(lambda: len(in_group(job, "gpu")) == 1, job.story)
        assert counters(job.status) == {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0}

        faults.kill_container(in_group(job, "gpu")[0])
        assert job.until(failures=1)["lastFailure"]["reason"] == "ContainerKilled"
        nodes(job, "2/2")
        want(job, 0)
        eventually(lambda: not in_group(job, "gpu"), job.story)
        assert [event["reason"] for event in job.events()].count("ScaledDown") == 2

        faults.kill_container(head, name="autoscaler")
        assert job.until(attempt=2)["lastFailure"]["reason"] == "AutoscalerDied"
        nodes(job, "1/1")
        want(job, 1)
        nodes(job, "2/2")
        assert counters(finish(job)) == {"attempt": 2, "failures": 2, "disruptions": 0, "restarts": 1}
