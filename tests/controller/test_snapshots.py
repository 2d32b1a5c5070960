"""What the operator makes of snapshots: progress, lost steps, doubt, and memory that has run out."""

import pytest

from tests.controller.test_policies import crash, running, tell
from trainyard.controller.orders import shared_order

SAVING = {"checkpoint": {"uri": "s3://runs/a"}, "store": "none"}
OUT_OF_MEMORY = {"kind": "Limit", "reason": "OutOfMemory"}


def train(world, to, start=None, source="memory"):
    """Have the attempt reach a step, with a snapshot of the one before."""
    resumed = {} if start is None else {"resumed": {"uri": source, "step": start}}
    pace = {"firstStepSeconds": 0.5, "secondsPerStep": 1}
    tell(world, progress={"step": to, "firstStep": (start or 0) + 1}, pace=pace, **resumed)
    for node in range(2):
        tell(world, node, snapshot={"step": to - 1}, spendsMemory=True)
    return world.settle(1)


@pytest.mark.parametrize(
    ("spec", "since"),
    [
        (SAVING, 1),
        ({}, None),
        ({"checkpoint": {"uri": "s3://runs/a", "memory": False}}, None),
        (SAVING | {"restart": {"inPlace": False}}, None),
    ],
)
def test_snapshots_are_ordered_and_given_a_volume_only_where_they_can_help(spec, since):
    world = running(**spec)
    volumes = [volume["name"] for volume in world.bodies[world.members[0]]["spec"]["volumes"]]
    assert (shared_order(world.job).snapshots_since, "trainyard-memory" in volumes) == (since, bool(since))


def test_a_job_that_gets_further_by_snapshots_alone_outlives_max_failures():
    world = running(**SAVING)
    train(world, 10)
    for kill in range(1, 9):
        crash(world, kill % 2)
        status = train(world, 10 * kill + 10, start=10 * kill - 1)
    assert (status.phase, status.failures, status.time.lost_steps) == ("Running", 8, 8)
    assert (status.checkpoint.resumed_from, status.saved, status.group.resume_from) == ("Memory", None, None)
    assert {event.reason for event in world.events if event.warning} == {"Error"}


def test_steps_are_lost_down_to_where_the_next_attempt_really_begins():
    world = running(**SAVING)
    world.settle(40)
    train(world, 40)
    crash(world)
    status = train(world, 11, start=10, source="s3://runs/a/10")
    assert (status.time.lost_steps, status.group.clock.wasted) == (30, 30)
    assert status.checkpoint.to_json() == {"uri": "s3://runs/a/10", "step": 10, "resumedFrom": "Storage"}


def test_after_two_failures_from_one_snapshot_the_job_goes_back_to_storage_and_then_fails():
    world, orders = running(**SAVING), []
    train(world, 10)
    while not crash(world, len(orders) % 2).finished:
        orders.append(shared_order(world.job).snapshots_since)
        train(world, 10, start=9 if orders[-1] == 1 else None)
    assert (orders, world.status.failures) == ([1, 1, 4], 4)
    assert "snapshot of step 9" in next(event.message for event in world.events if event.reason == "SnapshotLost")


def test_running_out_of_memory_with_snapshots_turns_them_off_and_counts_only_the_second_time():
    world = running(**SAVING, restart={"maxFailures": 0, "fatalExitCodes": [137]})
    train(world, 10)
    status = crash(world, **OUT_OF_MEMORY, signal="SIGKILL")
    order = shared_order(world.job)
    assert (status.phase, status.attempt, status.failures, status.disruptions, status.restarts) == (
        "Running",
        2,
        0,
        0,
        0,
    )
    assert (order.snapshots_since, order.frugal) == (None, True)
    assert {"SnapshotsOff", "ProgressLost"} <= {event.reason for event in world.events}
    assert (crash(world, **OUT_OF_MEMORY).phase, world.status.failures) == ("Failed", 1)


def test_running_out_of_memory_without_snapshots_counts():
    assert crash(running(), **OUT_OF_MEMORY).failures == 1
