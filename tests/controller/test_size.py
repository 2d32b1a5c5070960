"""Elastic jobs and spares in the pure core."""

from dataclasses import replace

import pytest

from tests.controller.world import SETTINGS, World
from trainyard.api.group import Stage
from trainyard.api.model import timestamp
from trainyard.controller.orders import orders_for
from trainyard.controller.size import resizes
from trainyard.runtimes import objects

STEPPING = {"progress": {"step": 5}, "pace": {"firstStepSeconds": 1}, "snapshot": {"step": 5}, "batchShares": 0}


def elastic(room=None, least=2, nodes=4, **spec):
    world = World(**{"nodes": nodes, "elastic": {"minNodes": least}} | spec)
    world.room = room
    return world


def ranks(world):
    """Return the ids of the running attempt's members, in the order of their ranks."""
    placed = world.placements[world.status.attempt]
    assert sorted(placed.values()) == [(rank, len(placed)) for rank in range(len(placed))]
    labels = {name: pod.node_rank for name, pod in world.pods.items() if name in world.members}
    assert labels == dict.fromkeys(labels) | {name: rank for name, (rank, _) in placed.items()}
    return [int(name.split("-")[1]) for name in sorted(placed, key=placed.get)]


def counted(world):
    status = world.status
    return status.failures, status.disruptions, status.restarts, status.resizes or 0


def step(world, **more):
    for agent in world.agents.values():
        agent.more = STEPPING | more if agent.state == "running" else agent.more
    return world.settle()


def reasons(world):
    return [event.reason for event in world.events]


@pytest.mark.parametrize(
    ("room", "rule", "expected"),
    [(None, {}, 4), (3, {}, 3), (2, {}, 2), (3, {"multipleOf": 2}, 2)],
)
def test_a_job_starts_at_once_on_the_nodes_that_there_are(room, rule, expected):
    world = elastic(room, elastic={"minNodes": 2} | rule)
    status = world.settle()
    assert (status.phase, ranks(world), len(world.pods)) == ("Running", list(range(expected)), 4)
    assert (status.nodes.training, status.nodes.summary, status.attempts[0].nodes) == (
        expected,
        f"{expected}/4",
        expected,
    )
    assert ("of 4 nodes. Its other pods wait: no room" in status.message) == (expected < 4)


def test_below_its_least_size_a_job_waits_and_gives_its_pods_back_as_any_does():
    world = elastic(room=1, timeouts={"gangSeconds": 30})
    assert (world.settle().reason, world.status.nodes.summary) == ("Unschedulable", "1/4")
    assert (world.settle(31).reason, world.pods) == ("GangTimeout", {})


def test_the_start_waits_a_while_for_a_pod_that_has_a_node():
    world = elastic()
    world.operate()
    world.kubelet(slow := world.members[0])
    world.agents[slow].state = "preparing"
    assert world.settle(14).phase == "Pending"
    assert (world.settle(2).phase, ranks(world)) == ("Running", [3, 1, 2])


def test_a_job_grows_when_its_pending_pods_find_room_and_nothing_is_counted():
    world = elastic(room=2)
    world.settle()
    world.room = 4
    assert step(world).attempt == 1
    world.settle(resizes.STEADY_SECONDS)
    assert (ranks(world), counted(world)) == ([0, 1, 2, 3], (0, 0, 0, 1))
    assert [(a.nodes, a.reason) for a in world.status.attempts] == [(2, "Resizing"), (4, None)]
    assert [event.reason for event in world.events if event.warning] == []


@pytest.mark.parametrize("how", ["evict", "remove"])
def test_a_job_that_loses_a_node_goes_on_without_waiting_and_holds_back_longer_after_each_loss(how):
    world = elastic()
    world.settle()
    for losses, hold in ((1, 30), (2, 60)):
        getattr(world, how)(world.members[1])
        world.settle()
        assert (len(ranks(world)), ranks(world)[0], counted(world)) == (3, 0, (0, losses, losses, 2 * losses - 1))
        assert f"no sooner than {hold} s after its last loss" in world.status.message
        assert world.settle(hold - 1).nodes.training == 3
        assert world.settle(1).nodes.training == 4


def test_scaling_down_tells_the_ranks_who_stays_and_removes_the_other_pods_only_then():
    world = elastic()
    world.settle()
    names = world.members
    world.edit(nodes=2)
    world.flush(), world.operate()
    assert [orders_for(world.job)[name].handover for name in names] == ["stays", "stays", "leaves", "leaves"]
    assert not any(pod.deleting for pod in world.pods.values())
    world.settle(2)
    assert (ranks(world), list(world.pods), counted(world)) == ([0, 1], names[:2], (0, 0, 0, 1))
    world.edit(nodes=3)
    world.settle(resizes.STEADY_SECONDS)
    assert (ranks(world), world.members[2] in names) == ([0, 1, 2], False)


def test_a_suspension_waits_until_the_attempt_after_a_resize_can_save():
    world = elastic()
    world.settle(), step(world)
    world.edit(nodes=2)
    world.flush(), world.operate()
    for name in world.members:
        world.agent(name)
    world.edit(suspend=True)
    assert (world.settle(5).phase, world.status.attempt) == ("Running", 2)
    step(world)
    assert (world.settle(2).phase, world.pods) == ("Suspended", {})


def test_a_new_leader_does_not_go_on_without_the_pods_that_it_has_not_heard_yet():
    world = elastic()
    world.settle(5)
    world.remove(world.members[3])
    while world.status.attempt == 1:
        world.flush(), world.operate(actions=0)
        for name in list(world.agents):
            world.agent(name)
    # As if the old leader had died before it could start the attempt.
    assembling = world.status.group.but(stage=Stage.ASSEMBLING, address=None)
    world.job = replace(world.job, status=world.status.but(group=assembling))
    world.restart_operator()
    for name in world.members[:2]:
        world.agent(name)
    world.flush(), world.operate()
    assert [record.rank for record in world.status.group.members] == [0, 1, 2, None]
    assert world.status.group.stage == Stage.ASSEMBLING


def test_a_job_that_would_lose_its_work_or_is_nearly_done_does_not_grow():
    for report, words in (
        ({"snapshot": None}, "no checkpoint"),
        ({"progress": {"step": 5, "etaSeconds": 9}}, "its end"),
    ):
        world = elastic(room=2)
        world.settle(), step(world, **report)
        world.room = 4
        assert (world.settle(20).attempt, words in world.status.message) == (1, True)


def test_a_trainer_gets_only_sizes_that_accumulation_can_make_up():
    world = elastic(room=3, checkpoint={"uri": "s3://runs/a", "automatic": True})
    assert world.settle().nodes.training == 2
    step(world, batchShares=12)
    assert world.settle(resizes.STEADY_SECONDS).nodes.training == 3
    world.room = 9
    world.edit(nodes=5)
    step(world, batchShares=12)
    assert (world.settle(20).nodes.training, "shared evenly among 5" in world.status.message) == (4, True)
    full = {
        variable.get("value")
        for pod in world.bodies.values()
        for variable in pod["spec"]["containers"][0]["env"]
        if variable["name"] == "TRAINYARD_FULL_NODES"
    }
    assert full == {"4"}


@pytest.mark.parametrize(("shares", "told"), [(None, True), (0, False)])
def test_a_job_is_told_if_its_batch_will_change(shares, told):
    world = elastic()
    world.settle(), step(world, batchShares=shares)
    assert ("BatchChanges" in reasons(world)) == told


def test_a_quota_that_has_room_for_some_pods_lets_the_job_start_and_grow_later():
    world = elastic()
    world.quota = 3
    assert (world.settle().nodes.training, "refused: exceeded quota" in world.status.message) == (3, True)
    world.quota = 4
    assert (world.settle(35).nodes.training, counted(world)) == (4, (0, 0, 0, 1))


def test_time_on_half_the_nodes_counts_half():
    world = elastic(room=2)
    world.settle(100), step(world)
    assert (world.status.time.goodput_percent, world.status.progress.update_time) == (50, timestamp(world.now))


def test_a_spare_takes_the_lost_members_rank_and_is_replaced():
    world = World(nodes=3, spareNodes=1)
    assert (world.settle().nodes.spare, ranks(world)) == (1, [0, 1, 2])
    world.room = 3
    world.remove(world.members[0])
    assert (world.settle().nodes.spare, ranks(world), counted(world)) == (0, [3, 1, 2], (0, 1, 1, 0))
    world.room = 4
    assert (world.settle(60).nodes.spare, world.status.attempt) == (1, 2)


@pytest.mark.parametrize("limit", ["room", "quota"])
def test_a_spare_never_delays_the_start(limit):
    world = World(spareNodes=2)
    setattr(world, limit, 2)
    assert (world.settle().phase, ranks(world)) == ("Running", [0, 1])


def test_a_lost_spare_is_no_fault_and_one_that_crashes_is_not_replaced_at_once():
    world = World(spareNodes=1)
    world.settle()
    world.evict(world.members[2])
    assert world.settle().nodes.spare == 1
    world.exit(world.members[2])
    assert world.settle(20).nodes.spare == 0
    assert (world.settle(11).nodes.spare, world.status.attempt, counted(world)) == (1, 1, (0, 0, 0, 0))


@pytest.mark.parametrize("ending", ["suspension", "success"])
def test_spares_go_with_the_job(ending):
    world = World(spareNodes=1)
    world.settle()
    if ending == "suspension":
        world.edit(suspend=True)
    for name in world.members[:2] if ending == "success" else ():
        world.agents[name].state = "completed"
    world.settle(3)
    assert [pod.released for pod in world.pods.values()] == [True, True] * (ending == "success")


def test_a_spare_is_told_what_to_import_and_has_no_say_in_artifacts():
    world = World(spareNodes=1, store="s3://jobs")
    world.settle(), step(world, imports="torch numpy")
    order = orders_for(world.job)[world.members[2]]
    assert (order.action, order.imports, order.store.node, order.store.record) == ("wait", "torch numpy", -1, None)


def test_under_a_queue_a_job_starts_only_whole_and_another_size_is_a_new_admission():
    world = elastic(room=3, scheduling={"queue": "team"})
    assert world.settle(20).phase == "Pending"
    world.room = 9
    first = world.settle().group.admission
    world.edit(nodes=2)
    assert (world.settle(3).group.admission, ranks(world), counted(world)) == (first + 1, [0, 1], (0, 0, 0, 1))
    totals = [
        world.bodies[name]["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] for name in world.pods
    ]
    assert totals == ["2", "2"]


def test_a_gang_needs_only_the_least_size():
    world = elastic(spareNodes=1, scheduling={"gang": "Volcano"})
    world.settle()
    assert [o["spec"]["minMember"] for o in objects.shared(world.job, SETTINGS) if o["kind"] == "PodGroup"] == [2]


def test_on_ray_workers_come_and_go_while_the_driver_runs():
    world = elastic(room=3, runtime="Ray")
    assert world.settle().nodes.training == 2
    world.room = 9
    assert world.settle().nodes.training == 4
    world.edit(nodes=3)
    assert (world.settle(2).nodes.summary, len(world.pods)) == ("3/3", 4)
    world.room = 3
    world.remove(world.members[1])
    assert (world.settle(2000).nodes.summary, world.status.reason, world.status.attempt) == ("2/3", "Training", 1)
    assert counted(world) == (0, 1, 0, 3)


def test_a_ray_driver_that_fails_of_a_removed_worker_has_not_failed():
    world = elastic(runtime="Ray", restart={"maxFailures": 0})
    world.settle()
    world.edit(nodes=2)
    world.settle(2)
    world.fail(world.members[0])
    assert (world.settle(3).phase, world.status.attempt, world.status.failures) == ("Running", 2, 0)
