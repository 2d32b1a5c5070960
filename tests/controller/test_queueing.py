"""Queues and gangs, on a virtual clock. tests/e2e/test_kueue.py has the real Kueue."""

import pytest

from tests.controller.world import World
from trainyard.controller import children
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.pods.state import KueueState, PodState
from trainyard.controller.scheduling import queueing

GATE = Obstacle("SchedulingGated", "gated")
NO_ROOM = Obstacle("Unschedulable", "no room")


def group_of(world, name):
    return world.bodies[name]["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"]


def gate(world):
    """The operator makes the pods that are missing, and Kueue takes them up."""
    world.flush()
    world.operate()
    for name, pod in list(world.pods.items()):
        if not pod.kueue:
            world.change(name, gated=True, obstacle=GATE, created=world.now, kueue=KueueState(group_of(world, name)))


def admit(world):
    for name in world.members:
        world.change(name, gated=False, obstacle=None)


def admitted(**spec):
    world = World(scheduling={"queue": "team"}, **spec)
    gate(world)
    admit(world)
    assert world.settle().phase == "Running"
    return world


def until_replaced(world):
    for _ in range(5):
        for name in list(world.agents):
            world.agent(name)
        gate(world)


def test_time_in_the_queue_is_shown_and_runs_no_clock():
    world = World(scheduling={"queue": "team"}, timeouts={"startupSeconds": 5, "gangSeconds": 5, "activeSeconds": 20})
    gate(world)
    assert world.settle().reason == "Queued"
    writes = len(world.statuses)
    assert (world.settle(100).reason, len(world.statuses)) == ("Queued", writes)
    admit(world)
    assert (world.settle().phase, world.status.time.queued_seconds) == ("Running", 100)
    assert world.settle(19).phase == "Running"
    assert world.settle(2).reason == "DeadlineExceeded"


def test_kueue_is_asked_less_often_the_longer_the_wait():
    world = World(scheduling={"queue": "team"})
    gate(world)
    pauses = []
    for seconds in (0, 100, 900):
        world.settle(seconds)
        pauses.append(world.plan().wake_at - world.now)
    assert pauses == [4, 25, 60]


@pytest.mark.parametrize("wish", [{"queue": "team"}, {"gang": "Volcano"}])
def test_a_partial_group_keeps_its_pods(wish):
    world = World(scheduling=wish, timeouts={"gangSeconds": 5})
    world.operate()
    members = world.members
    world.change(members[1], obstacle=NO_ROOM)
    assert (world.settle(200).reason, world.members) == ("Unschedulable", members)


def test_a_replacement_waits_until_kueue_no_longer_counts_the_old_pod():
    world = admitted(restart={"inPlace": False})
    old = world.members
    world.fail(old[0])
    for _ in ("stop", "charge"):
        world.agent(old[0])
        world.agent(old[1])
        world.flush()
        world.operate()
    world.operate()
    assert (world.status.attempt, list(world.pods)) == (2, old)
    for name in old:
        world.exit(name)
    gate(world)
    assert {group_of(world, name) for name in world.members} == {group_of(world, old[0])}
    world.flush()
    world.operate()
    assert world.status.phase == "Restarting"  # and not queued, since they will pass at once


def test_a_pod_that_exits_0_has_lost_its_quota_so_all_queue_again():
    world = admitted()
    old = world.members
    world.evict(old[1])
    world.exit(old[1])
    world.change(old[1], succeeded=True)
    until_replaced(world)
    assert not {*old} & {*world.members}
    assert group_of(world, world.members[0]) == group_of(world, world.members[1]) != group_of(world, old[0])
    assert (world.status.attempt, world.status.disruptions) == (2, 1)


def test_pods_that_kueue_has_dropped_at_the_gate_are_made_again():
    world = World(scheduling={"queue": "team"})
    gate(world)
    old = world.members[0]
    world.change(old, kueue=KueueState(group_of(world, old), held=False))
    until_replaced(world)
    assert group_of(world, world.members[0]) != group_of(world, old)
    assert world.status.attempt == 1


@pytest.mark.parametrize(
    ("state", "wanted", "let_go"),
    [
        ({"deleting": False}, None, False),
        ({"released": True}, "group", False),  # Kueue keeps the quota for its replacement
        ({"due_at": 5}, "group", False),
        ({"node": None}, "group", False),
        ({}, "group", True),  # deleted by force from a dead node
        ({"released": True, "succeeded": True}, "group", False),  # it must be seen as the next attempt assembles
        ({"released": True}, None, True),
        ({"node": None}, "next", True),
        ({"kueue": KueueState("group", held=False)}, None, False),
    ],
)
def test_which_pods_lose_the_finalizer(state, wanted, let_go):
    pod = PodState("pod", "uid", "job", **{"deleting": True, "node": "node", "kueue": KueueState("group")} | state)
    assert queueing.held_for_nothing([pod], wanted) == (pod,) * let_go


def test_a_deleted_jobs_pod_on_a_dead_node_does_not_keep_the_quota():
    pod = PodState("pod", "uid", "job", deleting=True, node="node", due_at=100, kueue=KueueState("group", held=False))
    actions, wake_at = children.after_deletion([pod], 90)
    assert not actions.delete
    [removal] = children.after_deletion([pod], wake_at)[0].delete
    assert (removal.pod, removal.grace_seconds) == (pod, 0)


def test_a_group_that_kueue_leaves_half_gated_says_so():
    world = World(scheduling={"queue": "team"})
    gate(world)
    world.settle(10)
    world.change(world.members[0], gated=False, obstacle=None)
    assert world.settle(5).reason == "SchedulingGated"
