"""Budgets, back-off, hangs, gangs and the time accounts, on a virtual clock."""

import pytest

from tests.controller.world import EVICTED, World
from trainyard.api.failure import Kind
from trainyard.controller.orders import shared_order
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.pods.pod_faults import pod_fault


def running(**spec):
    world = World(**spec)
    assert world.settle().phase == "Running"
    return world


def tell(world, node=0, **fields):
    world.agents[world.members[node]].more |= fields


def crash(world, node=0, **failure):
    world.fail(world.members[node], **failure)
    return world.settle()


def test_attempts_without_progress_back_off_up_to_a_minute():
    world, pauses = running(restart={"maxFailures": 99}), []
    for attempt in range(9):
        status = crash(world, attempt % 2)
        pauses.append((status.group.retry_at or world.now) - world.now)
        assert world.settle(int(pauses[-1])).phase == "Running"
    assert pauses == [0, 1, 2, 4, 8, 16, 32, 60, 60]
    tell(world, pace={"firstStepSeconds": 1})
    assert crash(world, 1).phase == "Running"


def test_by_default_a_job_that_always_fails_runs_four_times():
    world = running()
    while not crash(world).finished:
        world.settle(5)
    assert (list(world.started), world.status.restarts) == ([1, 2, 3, 4], 3)


@pytest.mark.parametrize(
    ("failure", "fatal"),
    [
        ({"exitCode": 3}, True),
        ({"exitCode": 4}, False),
        ({"kind": "Signal", "signal": "SIGKILL"}, True),
        ({"kind": "Communication", "exitCode": 3}, False),
        ({"exitCode": 4, "fatal": True}, True),
    ],
)
def test_fatal_failures(failure, fatal):
    world = running(restart={"fatalExitCodes": [3, 137]})
    crash(world, **failure)
    assert (world.settle(3).failures, world.status.finished) == (1, fatal)


def test_a_communication_error_waits_for_its_cause():
    world = running()
    assert crash(world, 0, kind="Communication").group.stage == "Running"
    world.settle(1)
    assert crash(world, 1, kind="Error").last_failure.reason == "Error"


def test_a_node_is_lost_only_by_silence_that_the_operator_heard():
    world = running()
    world.agents[world.members[1]].powered = False
    world.now += 500
    world.restart_operator()
    assert world.settle(19).attempt == 1
    assert world.settle(1).last_failure.reason == "NodeLost"
    assert "'NotIn', 'values': ['node1']" in str(world.bodies[world.members[1]]["spec"]["affinity"])


def test_a_graceful_stop_turns_hard_when_a_node_is_lost():
    world = running()
    world.agents[world.members[1]].powered = False
    world.edit(suspend=True)
    world.settle(1)
    assert shared_order(world.job).grace_seconds == 120
    world.now += 20
    world.agent(world.members[0])
    world.flush()
    assert not world.plan().status.group.fault.graceful


STEPPED = {"firstStepSeconds": 1}


@pytest.mark.parametrize(
    ("limit", "pace", "outcome"),
    [
        (60, STEPPED | {"quietSeconds": 59}, "Training"),
        (60, STEPPED | {"quietSeconds": 60}, "Hang"),
        (60, STEPPED | {"quietSeconds": 1799, "busy": True}, "Training"),
        (60, STEPPED | {"quietSeconds": 1800, "busy": True}, "Hang"),
        (60, STEPPED | {"quietSeconds": 60, "busy": True, "frozen": True}, "Hang"),
        (60, {"quietSeconds": 1799}, "Training"),
        (60, {"quietSeconds": 1800}, "Hang"),
        (None, STEPPED | {"quietSeconds": 299}, "Training"),
        (None, STEPPED | {"quietSeconds": 300}, "Stalled"),
        (None, {"quietSeconds": 10**6}, "Training"),
    ],
)
def test_what_counts_as_a_hang(limit, pace, outcome):
    world = running(timeouts={"progressSeconds": limit}, restart={"maxFailures": 0})
    tell(world, 0, pace=pace)
    tell(world, 1, pace={"quietSeconds": 10**6})
    assert world.settle(6).reason == outcome


def test_of_two_ranks_the_one_outside_a_collective_is_blamed():
    world = running(timeouts={"progressSeconds": 1})
    for rank, stack in enumerate([{"place": "a.py:9", "communicating": True}, {"place": "a.py:5"}]):
        tell(world, rank, pace=STEPPED | {"quietSeconds": 2}, stacks=[stack | {"rank": rank}])
    failure = world.settle().last_failure
    assert (failure.reason, failure.rank, failure.node) == ("Hang", 1, "node1")


@pytest.mark.parametrize(("rival", "seconds"), [(float("-inf"), 100), (1100, 115), (float("inf"), 220)])
def test_a_partial_group_is_given_back_after_younger_ones(rival, seconds):
    world = World(timeouts={"gangSeconds": 100})
    world.operate()
    world.change(world.members[1], obstacle=Obstacle("Unschedulable", "no GPU"))
    world.rival_at = rival
    assert world.settle(seconds - 1).reason == "Unschedulable"
    assert (world.settle(1).reason, world.pods) == ("GangTimeout", {})
    assert (world.settle(99).reason, world.settle(1).phase, world.status.attempt) == ("GangTimeout", "Running", 1)


def test_time_is_booked_by_what_the_job_did_and_not_while_it_is_suspended():
    world = World()
    world.operate()
    world.now += 7
    world.settle(100)
    tell(world, progress={"step": 100}, checkpoint={"uri": "/a", "step": 80}, pace=STEPPED | {"secondsPerStep": 1})
    crash(world)
    world.settle(100)
    tell(world, pace={"firstStepSeconds": 10})
    world.edit(suspend=True)
    world.settle(1000)
    expected = {"queuedSeconds": 7, "trainingSeconds": 190, "recoveringSeconds": 10}
    assert expected.items() <= world.status.time.to_json().items()


def test_goodput_of_a_job_that_lost_twenty_seconds():
    world = running()
    world.settle(100)
    tell(world, progress={"step": 100}, checkpoint={"uri": "/a", "step": 80}, pace=STEPPED | {"secondsPerStep": 1})
    crash(world)
    world.settle(100)
    tell(world, pace={"firstStepSeconds": 10})
    for agent in world.agents.values():
        agent.state = "completed"
    assert world.settle().time.goodput_percent == 85


def test_time_alone_writes_nothing_and_progress_can_wait():
    world = running()
    writes = len(world.statuses)
    world.settle(100)
    assert len(world.statuses) == writes
    tell(world, progress={"step": 3}, checkpoint={"uri": "/a", "step": 2})
    world.agent(world.members[0])
    world.flush()
    assert (world.plan().can_wait, world.plan().status.progress.step) == (True, 3)


def test_a_restart_warns_only_if_it_loses_everything():
    world = running()
    tell(world, progress={"step": 9})
    crash(world, 0)
    tell(world, progress={"step": 9}, checkpoint={"uri": "/a", "step": 2})
    crash(world, 1)
    assert [event.reason for event in world.events].count("ProgressLost") == 1
    assert shared_order(world.job).resume_from == "/a"


def test_a_node_whose_kubelet_is_away_is_not_lost_while_its_agent_speaks():
    world = running()
    world.change(world.members[1], fault=pod_fault(Kind.DISRUPTION, "NodeLost", "is on a node that stopped answering"))
    assert world.settle(100).attempt == 1
    world.agents[world.members[1]].powered = False
    assert world.settle(20).disruptions == 1


def test_an_eviction_keeps_its_name_and_its_grace_while_the_kubelet_is_away():
    world = running()
    lost = pod_fault(Kind.DISRUPTION, "NodeLost", "is on a node that stopped answering")
    world.change(world.members[1], deleting=True, due_at=world.now + 30, fault=lost, removal=EVICTED)
    world.flush()
    assert world.plan().status.group.fault.graceful
    assert world.settle(60).last_failure.reason == "Evicted"


@pytest.mark.parametrize(("uri", "kept"), [("s3://r/run10/", "s3://r/run10/c5"), ("s3://r/run1", None)])
def test_an_edit_of_the_location_forgets_its_checkpoint(uri, kept):
    world = running(checkpoint={"uri": "s3://r/run10"})
    tell(world, checkpoint={"uri": "s3://r/run10/c5", "step": 5})
    world.edit(suspend=True)
    world.settle()
    world.edit(suspend=False, checkpoint={"uri": uri})
    assert (world.settle().phase, shared_order(world.job).resume_from) == ("Running", kept)


def test_a_new_leader_writes_nothing_of_a_job_that_trains():
    world = running()
    world.restart_operator()
    assert world.plan().status == world.status


def test_the_latest_resumption_is_shown_whichever_pod_tells_of_it():
    world = running()
    tell(world, 0, resumed={"uri": "s3://runs/5", "step": 5})
    tell(world, 1, resumed={"uri": "s3://runs/7", "step": 7})
    assert world.settle().resumed_from.step == 7


@pytest.mark.parametrize(
    ("resumed", "summary"), [(200, "200/200 (100%)"), (190, "194/200 (97%)"), (10**6, "194/200 (97%)")]
)
def test_progress_catches_up_with_a_checkpoint_whose_steps_were_never_reported(resumed, summary):
    world = running()
    tell(world, 0, progress={"step": 194, "totalSteps": 200})
    world.settle()
    tell(world, 0, progress=None, resumed={"uri": "s3://runs/last", "step": resumed})
    assert world.settle().progress.summary == summary
    assert world.plan().status == world.status


def test_a_container_that_dies_after_its_ranks_have_stopped_costs_no_further_attempt():
    world = running()
    slow, dead = world.members
    world.fail(dead)
    world.agents[dead].state = "idle"
    world.agent(dead)
    world.flush()
    world.operate()
    world.agents[dead].powered = False
    world.change(dead, exited_at=world.now)  # its pod ends only after the uploader has
    status = world.settle()
    assert (status.phase, status.attempt, status.failures) == ("Running", 2, 1)
    assert [name in world.members for name in (slow, dead)] == [True, False]
