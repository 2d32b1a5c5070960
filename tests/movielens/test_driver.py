"""The driver's decisions. No Ray runs here."""

import subprocess
import sys

import pytest
from ray.exceptions import ActorDiedError, GetTimeoutError, RayTaskError
from ray.train import WorkerGroupError

from tests.storage.failures import fails
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.loop import ray_driver
from trainyard_trainers.movielens import pipeline
from trainyard_trainers.movielens.capacity import Capacity, WorkerGroup
from trainyard_trainers.movielens.ratings.preparation import require_rows
from trainyard_trainers.movielens.ratings.sources import Source, Sources
from trainyard_trainers.movielens.ratings.statistics import Statistics
from trainyard_trainers.movielens.workers import describe_loss, is_loss


@pytest.mark.parametrize(
    ("given", "variable", "gpus", "group"),
    [(None, "", 0, (1, False)), (None, "", 4, (4, True)), (None, "2", 4, (2, True)), (3, "2", 0, (3, False))],
)
def test_the_number_of_workers(monkeypatch, given, variable, gpus, group):
    monkeypatch.setenv("TRAINYARD_RAY_WORKERS", variable)
    assert WorkerGroup.chosen(given, Capacity(2, 2, gpus)) == group


def test_what_cannot_fit_is_refused_with_the_arithmetic():
    assert WorkerGroup(2, False).shortfall(Capacity(2, 2, 0)) is None
    assert "Ray Data needs 1 CPU" in WorkerGroup(1, False).shortfall(Capacity(0, 0, 0))
    refusal = WorkerGroup(4, True).shortfall(Capacity(2, 8, 2))
    assert "4 workers x 1 GPU = 4 GPUs, but the cluster's 2 working node(s) have 2" in refusal


@pytest.mark.parametrize(
    ("failures", "lost"),
    [
        ([ActorDiedError()], True),
        ([GetTimeoutError()], True),
        ([RuntimeError("[gloo/transport/tcp/pair.cc] Connection closed by peer")], True),
        ([ZeroDivisionError()], False),
        ([RuntimeError("CUDA out of memory")], False),
    ],
)
def test_only_losses_are_tried_again(failures, lost):
    error = WorkerGroupError("", dict(enumerate(failures)))
    assert is_loss(error) == lost
    assert describe_loss(error).startswith(f"rank 0: {type(failures[0]).__name__}")


def test_the_fifth_loss_in_a_row_ends_the_attempt(monkeypatch):
    monkeypatch.setattr(Capacity, "measure", lambda: Capacity(2, 2, 0))
    pipeline._recover(ActorDiedError(), 4, WorkerGroup(2, False), Capacity(2, 2, 0))
    with fails("RayWorkerLost", "5 times in a row", retry=True):
        pipeline._recover(ActorDiedError(), 5, WorkerGroup(2, False), Capacity(2, 2, 0))


def test_a_job_error_is_found_inside_rays():
    error = JobError("InvalidData", "bad")
    assert ray_driver.job_error_in(RayTaskError("read", "", error).as_instanceof_cause()) is error
    assert ray_driver.job_error_in(RayTaskError("read", "", ValueError())) is None


@pytest.mark.parametrize(
    ("rows", "split", "cause"),
    [((0, 0), False, "/a is empty"), ((3, 0), False, "leaves 3 of its 3"), ((3, 0), True, "/b is empty")],
)
def test_both_sides_need_rows(rows, split, cause):
    sources = Sources(Source(locate("/a"), []), Source(locate("/b"), []) if split else None)
    with pytest.raises(JobError, match=cause):
        require_rows(Statistics(rows=rows[0], eval_rows=rows[1]), sources)


def test_an_own_ray_is_kept_from_calling_out_and_from_the_users_home(tmp_path, monkeypatch):
    def init(*_, **__):
        home = ray_driver.Path.home()
        assert (home / "ray_bootstrap_config.yaml").read_text() == "{}\n"
        assert (home / ".settings").read_text() == "mine"
        assert ray_driver.os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        assert "://" not in ray_driver.os.environ["RAY_USAGE_STATS_REPORT_URL"]
        started.append(home)

    started = []
    (tmp_path / ".settings").write_text("mine")
    monkeypatch.setattr(ray_driver.os, "environ", {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "1"})
    monkeypatch.setattr(ray_driver.ray, "init", init)
    monkeypatch.setattr(ray_driver.signal, "signal", lambda *_: None)
    with ray_driver.connected():
        assert ray_driver.Path.home() == tmp_path
    assert not started[0].exists()
    assert [file.name for file in tmp_path.iterdir()] == [".settings"]


def test_sigterm_gives_143_whatever_ray_makes_of_it(monkeypatch):
    def wait_as_ray_does():
        try:
            handlers[0](15, None)
        except SystemExit:
            sys.exit(1)

    handlers = []
    monkeypatch.setenv("RAY_ADDRESS", "unused")
    monkeypatch.setattr(ray_driver.ray, "init", lambda **_: None)
    monkeypatch.setattr(ray_driver.signal, "signal", lambda _, handler: handlers.append(handler))
    with pytest.raises(SystemExit, match="143"), ray_driver.connected():
        wait_as_ray_does()


@pytest.mark.slow
def test_tasks_import_no_torch_and_the_drivers_can_be_forked():
    program = """
import sys
from trainyard_trainers.movielens.ratings import preparation, uploads
assert "torch" not in sys.modules
from trainyard_agent.in_rank.warm_parent import _hazard, _preload
assert _preload(["trainyard_trainers.movielens"]) is None
assert {"torch", "ray.train", "boto3"} <= set(sys.modules)
assert _preload(["trainyard_trainers.averaging"]) is None
assert _hazard() is None, _hazard()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
