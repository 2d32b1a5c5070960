"""The Ray examples, and the trainers through faults."""

import pytest

from tests.e2e import faults
from tests.e2e.job import counters, example
from tests.e2e.ray_jobs import driver_of, on_ray, upload_ratings

pytestmark = pytest.mark.ray


@pytest.fixture
def movielens(cluster, namespace):
    def spec(**parameters):
        made = example("movielens", namespace) | on_ray()
        made["trainer"]["movielens"] |= {"data": upload_ratings(cluster, namespace)} | parameters
        return made

    return spec


@pytest.mark.slow
def test_the_movielens_example_learns_with_one_cpu_for_each_worker(apply, cluster, movielens):
    status = apply(**movielens(epochs=3, batchSize=50, learningRate=0.01)).succeeds()
    assert float(status["progress"]["metrics"]["rmse"]) < 0.4  # the ratings' own deviation is 0.96
    assert (status["attempt"], status["progress"]["percent"]) == (1, 100)
    assert cluster.read(status["output"])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "metric"), [("averaging", "evalLoss"), ("ray-script", "loss")])
def test_an_example_succeeds(apply, namespace, name, metric):
    status = apply(**example(name, namespace) | on_ray(), image=None).succeeds()
    assert (status["attempt"], status["progress"]["percent"]) == (1, 100)
    assert metric in status["progress"]["metrics"]


@pytest.mark.slow
def test_movielens_saves_for_a_suspension_and_for_an_evicted_worker(apply, movielens):
    spec = movielens(epochs=10_000, batchSize=50)
    job = apply(**spec | {"checkpoint": {"uri": spec["checkpoint"]["uri"], "everySeconds": 3600}})

    def step_beyond(past):
        return job.until(lambda status: status.get("progress", {}).get("step", 0) > past)["progress"]["step"]

    seen = step_beyond(0)
    job.edit(suspend=True)
    suspended = job.until(phase="Suspended")
    assert suspended["checkpoint"]["step"] >= suspended["progress"]["step"] >= seen
    job.edit(suspend=False)
    seen = step_beyond(saved := suspended["checkpoint"]["step"])
    assert job.status["resumedFrom"]["step"] == saved

    faults.evict(job, 2)
    status = job.until(lambda status: status["resumedFrom"]["step"] > saved)
    assert status["resumedFrom"]["step"] >= seen
    assert counters(status) == {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 0}
    assert "ProgressLost" not in job.story()


@pytest.mark.slow
def test_movielens_resumes_after_losing_its_driver_a_worker_and_the_head(apply, movielens):
    spec = movielens(epochs=30, batchSize=50, learningRate=0.01)
    job = apply(**spec | {"checkpoint": spec["checkpoint"] | {"everySteps": 50}}, restart={"maxFailures": 1})
    blows = [
        ("Killed", lambda: faults.send(job, "KILL", driver_of(job), node=0)),
        ("ContainerKilled", lambda: faults.kill_container(job.pod(2))),
        ("Evicted", lambda: faults.evict(job, 0)),
    ]
    resumed = 0
    for count, (reason, blow) in enumerate(blows, start=1):
        saved = job.until(lambda s, past=resumed: s.get("checkpoint", {}).get("step", 0) > past)["checkpoint"]["step"]
        blow()
        status = job.until(lambda s, saved=saved: s.get("resumedFrom", {}).get("step", 0) >= saved)
        assert (status["lastFailure"]["reason"], status["failures"] + status["disruptions"]) == (reason, count)
        resumed = status["resumedFrom"]["step"]
    status = job.succeeds()
    assert (counters(status)["failures"], counters(status)["disruptions"]) == (2, 1)
    assert float(status["progress"]["metrics"]["rmse"]) < 0.4
