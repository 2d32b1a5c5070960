"""Jobs on a RayCluster. Those marked `kuberay` need the real operator; the first test uses a stand-in."""

import pytest

from tests.e2e import faults, kuberay
from tests.e2e.job import counters, example
from tests.e2e.kuberay import ray_clusters
from tests.e2e.ray_jobs import finish, on_ray, stepping, steps, upload_ratings, with_role
from tests.waiting import eventually

pytestmark = pytest.mark.ray


@pytest.mark.disruptive
def test_a_job_waits_for_the_crd_owns_a_ray_cluster_and_follows_its_pods(apply, cluster):
    job = apply(**on_ray("KubeRay"), **steps())
    assert "rayclusters.ray.io" in job.until(phase="Pending", reason="KubeRayMissing")["message"]
    assert not job.pods()

    with cluster.definition("ray.io/v1", "RayCluster"):
        [made] = eventually(lambda: ray_clusters(job), job.story)
        by_default = apply("default", **on_ray(None), **steps(), nodeSelector={"no": "node"})
        assert by_default.until(lambda status: "rayCluster" in status)["rayCluster"] == "KubeRay"
        by_default.edit(suspend=True)
        eventually(lambda: len(ray_clusters(job)) == 1 and by_default.status["phase"] == "Suspended", by_default.story)

        spec = made["spec"]
        [workers] = spec["workerGroupSpecs"]
        assert made["metadata"]["ownerReferences"][0]["name"] == job.name
        assert (spec["authOptions"], workers["replicas"]) == ({"mode": "token"}, 1)
        kuberay.make_secret(job, made)
        kuberay.make_pod(job, made, spec["headGroupSpec"])
        worker = kuberay.make_pod(job, made, workers)
        assert len(stepping(job, 1)["nodes"]) == 3

        cluster.send("DELETE", f"{job.core}/pods/{worker}")
        assert job.until(disruptions=1)["lastFailure"]["pod"] == worker
        kuberay.make_pod(job, made, workers)
        job.until(reason="Training")

        assert counters(finish(job)) == {"attempt": 1, "failures": 0, "disruptions": 1, "restarts": 0}
        eventually(lambda: not ray_clusters(job) and job.pods() == with_role(job, "driver"), job.story)
        assert "attempt 1:" in job.log(0)


@pytest.mark.kuberay
def test_movielens_runs_on_kuberay_by_default(apply, cluster, namespace):
    spec = example("movielens", namespace)
    spec["trainer"]["movielens"] |= {"data": upload_ratings(cluster, namespace), "epochs": 2}
    job = apply(**spec | on_ray(None))
    status = job.succeeds()
    assert (status["rayCluster"], status["attempt"]) == ("KubeRay", 1)
    assert cluster.read(status["output"])
    eventually(lambda: not ray_clusters(job), "the RayCluster to go")


@pytest.mark.kuberay
def test_kuberays_pods_are_followed_through_faults_and_a_suspension(apply):
    job = apply(**on_ray("KubeRay"), **steps())
    stepping(job, 1)
    faults.kill_container(with_role(job, "worker")[0])
    assert job.until(failures=1)["reason"] == "ContainerKilled"
    job.until(reason="Training")

    job.await_pods(3)  # the killed worker's pod has gone
    [head], [worker] = with_role(job, "head"), with_role(job, "worker")
    job.cluster.send("DELETE", f"{job.core}/pods/{head['metadata']['name']}")
    stepping(job, 2)
    assert job.status["lastFailure"]["pod"] == head["metadata"]["name"]
    assert [pod["metadata"]["uid"] for pod in with_role(job, "worker")] == [worker["metadata"]["uid"]]

    job.edit(suspend=True)
    job.until(phase="Suspended")
    assert not ray_clusters(job)
    job.edit(suspend=False)
    assert stepping(job, 3)["from"] > 1
    assert counters(finish(job)) == {"attempt": 3, "failures": 1, "disruptions": 1, "restarts": 1}


@pytest.mark.kuberay
def test_kuberays_complaint_reaches_the_status(apply):
    job = apply(**on_ray("KubeRay"), **steps(), podTemplate={"spec": {"hostNetwork": True}})
    status = job.until(lambda status: "PodSecurity" in status["message"])
    assert (status["phase"], status["reason"]) == ("Pending", "KubeRayWaiting")
