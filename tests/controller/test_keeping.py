"""Rounds of artifacts under late answers, faults and a new operator, and the list of attempts."""

import pytest

from tests.controller.test_policies import crash
from tests.controller.world import World
from trainyard.controller.orders import shared_order

STORE = {"store": "s3://runs", "artifacts": {"paths": ["out"]}}


def uploaders(world, *states, **shared):
    """Have each node's uploader report a state about the present attempt, and return the order that follows."""
    for name, state in zip(world.members, states or [{}] * 2, strict=True):
        world.agents[name].more["store"] = {"attempt": world.status.attempt} | shared | state
    world.settle()
    return shared_order(world.job).store


@pytest.fixture
def world():
    world = World(**STORE)
    assert world.settle().phase == "Pending"  # no attempt starts before its artifacts are in place
    uploaders(world)
    uploaders(world)
    assert world.status.phase == "Running"
    return world


def asked(world):
    assert not uploaders(world, {"readyAfter": 0, "news": True}, {}).asked
    return uploaders(world, {"news": True}, {}, readyAfter=0).asked


def test_a_set_counts_once_every_node_has_said_yes_and_it_is_written(world):
    assert asked(world) == 1
    assert not uploaders(world, {"answered": 1, "quiet": True}, {}).agreed
    assert uploaders(world, answered=1, quiet=True).agreed == 1
    world.restart_operator()
    order = uploaders(world, {"written": {"number": 1, "files": 2, "bytes": 3}}, {}, readyAfter=0, news=True)
    assert (order.stored, order.asked, world.status.artifacts.files) == (1, 0, 2)


def test_one_no_ends_the_round(world):
    asked(world)
    order = uploaders(world, {"quiet": True}, {"quiet": False}, answered=1)
    assert (order.asked, order.agreed) == (0, 0)


def test_an_answer_that_comes_after_the_quiet_time_is_too_late(world):
    asked(world)
    uploaders(world, {"answered": 1, "quiet": True}, {})
    world.settle(5)
    assert not uploaders(world, answered=1, quiet=True).agreed


def test_a_set_that_a_superseded_attempt_writes_never_counts(world):
    asked(world)
    uploaders(world, answered=1, quiet=True)
    world.agents[world.members[0]].powered = False
    world.settle(40)
    assert world.status.attempt == 2
    assert uploaders(world, written={"number": 1, "files": 2, "bytes": 3}).stored == 0


@pytest.mark.parametrize(
    ("spec", "folder"),
    [
        ({}, None),
        ({"checkpoint": {"uri": "s3://runs/a/"}}, "s3://runs/a/jobs/space/job.19700101-000000.uid"),
        ({"checkpoint": {"uri": "s3://runs/a"}, "store": "none"}, None),
        ({"checkpoint": {"uri": "/tmp/a"}}, None),
        (
            {"store": "/data/a", "volumes": [{"claimName": "a", "mountPath": "/data"}]},
            "/data/a/space/job.19700101-000000.uid",
        ),
    ],
)
def test_which_store_a_job_gets(spec, folder):
    world = World(**spec)
    assert (world.settle().phase, world.status.store) == ("Running", folder)
    sidecars = [c["name"] for c in world.bodies[world.members[0]]["spec"]["initContainers"] if "restartPolicy" in c]
    assert sidecars == ["trainyard-upload"] * bool(folder)


@pytest.mark.parametrize("spec", [{"artifacts": {}}, {"store": "/tmp/a"}, {"artifacts": {}, "store": "none"}])
def test_a_job_with_nowhere_to_keep_its_work_gets_no_pod(spec):
    world = World(**spec)
    assert (world.settle().reason, world.pods) == ("NoStore", {})


def test_the_status_has_the_last_10_attempts():
    world = World(restart={"maxFailures": 99})
    for _ in range(12):
        world.settle(11)
        crash(world)
    listed = [(attempt.number, attempt.reason, bool(attempt.end_time)) for attempt in world.status.attempts]
    assert listed == [*((number, "Error", True) for number in range(4, 13)), (13, None, False)]
