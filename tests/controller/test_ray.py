"""What differs for a Ray job: workers are replaced within an attempt, and the driver's symptoms are not charged."""

from dataclasses import replace

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule, run_state_machine_as_test

from tests.controller.test_invariants import ANY, QUICK, Machine
from tests.controller.world import World
from trainyard.controller.orders import shared_order, succession
from trainyard.controller.pods.complaints import Obstacle

EXTERNAL = {"cluster": "External", "address": "https://ray"}


def running(**spec):
    world = World(runtime="Ray", **spec)
    assert world.settle().phase == "Running"
    return world


def counts(status):
    return status.attempt, status.failures, status.disruptions


def test_only_workers_count_as_nodes_and_only_the_driver_decides():
    world = running()
    assert (world.status.nodes.summary, len(world.members), world.status.ray_cluster) == ("2/2", 3, "Pods")
    world.agents[world.members[0]].state = "completed"
    assert world.settle().phase == "Succeeded"


@pytest.mark.parametrize("first", ["loss", "symptom"])
def test_a_lost_worker_and_the_drivers_failure_are_one_disruption(first):
    world = running(restart={"maxFailures": 0})
    world.evict(world.members[1])
    if first == "loss":
        assert counts(world.settle(5)) == (1, 0, 1)
    world.fail(world.members[0], rank=None)
    status = world.settle()
    assert (counts(status), status.phase, status.last_failure.reason) == ((2, 0, 1), "Running", "Evicted")
    world.fail(world.members[0], rank=None)
    assert world.settle().phase == "Failed"  # one loss excuses one failure


@pytest.mark.parametrize(("seconds", "fatal"), [(121, False), (0, True)])
def test_a_late_or_fatal_failure_is_the_drivers_own(seconds, fatal):
    world = running()
    world.evict(world.members[1])
    world.settle(seconds)
    world.fail(world.members[0], rank=None, fatal=fatal)
    assert world.settle().last_failure.reason == "Error"
    assert world.status.failures == 1


@pytest.mark.parametrize("reason", ["RayNodeDied", "ExitCode"])
def test_a_driver_that_exits_without_a_word_waits_for_news_of_its_raylet(reason):
    world = running()
    world.fail(world.members[0], reason="ExitCode", exitCode=1, rank=None)
    assert counts(world.settle()) == (1, 0, 0)
    if reason == "RayNodeDied":
        world.agents[world.members[0]].more["broken"] = {"kind": "Error", "reason": reason, "summary": "cannot go on"}
    status = world.settle(1)
    assert (counts(status), status.last_failure.reason) == ((2, 1, 0), reason)


def test_workers_that_keep_dying_use_up_the_budget():
    world = running(restart={"maxFailures": 1})
    for _ in range(2):
        world.exit(world.members[2])
        world.settle()
    assert (world.status.phase, counts(world.status)) == ("Failed", (1, 2, 0))


def test_one_fault_that_takes_every_worker_counts_once():
    world = running(nodes=4, restart={"maxFailures": 1})
    for name in world.members[1:]:
        world.exit(name)
        world.flush()
        world.operate()
    assert (world.settle().phase, counts(world.status)) == ("Running", (1, 1, 0))


def test_a_drained_node_with_a_worker_and_the_head_counts_once():
    world = running()
    head, worker, _ = world.members
    for name in (worker, head):
        world.change(name, node="drained")
        world.evict(name)
        world.flush()
        world.operate()
    assert counts(world.settle()) == (2, 0, 1)


def stuck_replacement(world, node_rank):
    world.evict(world.members[node_rank])
    world.flush()
    world.operate()
    world.change(world.members[node_rank], obstacle=Obstacle("Unschedulable", "no room"))
    return world.settle()


def test_a_replacement_that_finds_no_node_says_so_and_hides_no_failure():
    world = running()
    status = stuck_replacement(world, 1)
    assert (status.phase, status.reason, status.nodes.summary) == ("Running", "Unschedulable", "1/2")
    world.fail(world.members[0], rank=None, fatal=True)
    assert (world.settle().phase, counts(world.status)) == ("Failed", (1, 1, 1))


def test_a_replacement_that_never_finds_a_node_frees_the_other_workers():
    world = running(timeouts={"gangSeconds": 30})
    stuck_replacement(world, 1)
    assert world.settle(29).phase == "Running"
    assert (world.settle(2).reason, counts(world.status), world.pods) == ("GangTimeout", (2, 0, 1), {})


def test_a_killed_submitter_never_fails_the_job():
    world = running(ray=EXTERNAL, restart={"maxFailures": 0})
    world.exit(world.members[0])
    assert (world.settle().phase, counts(world.status), shared_order(world.job).takes_over) == (
        "Running",
        (1, 0, 1),
        True,
    )


def test_workers_keep_their_pods_and_are_ready_only_once_they_have_joined_the_new_head():
    world = running()
    head, *workers = world.members
    old = shared_order(world.job).head
    world.exit(head)
    world.settle()
    assert world.members[1:] == workers
    assert shared_order(world.job).head not in (None, old)
    assert any(status.attempt == 2 and status.nodes.ready == 0 for status in world.statuses)


def test_the_newest_report_speaks_and_outlives_its_worker():
    world = running()
    reports = [{"totalSteps": 9, "step": 0, "at": 1}, {"step": 7, "at": 2}, {"step": 4, "at": 3, "metrics": {"a": "1"}}]
    for name, progress in zip(world.members, reports, strict=True):
        world.agents[name].more = {"progress": progress}
    assert (world.settle().progress.summary, world.status.progress.metrics) == ("4/9 (44%)", {"a": "1"})
    for name in world.members[1:]:
        world.evict(name)
    assert (world.settle().progress.summary, world.status.progress.metrics) == ("4/9 (44%)", {"a": "1"})


def test_a_submitter_hands_over_only_to_a_successor_that_is_there():
    world = running(ray=EXTERNAL)
    stuck_replacement(world, 0)
    assert succession(world.job) == "awaited"
    world.edit(suspend=True)
    assert shared_order(world.job).action == "run"  # nobody could stop the remote job yet
    world.edit(suspend=False)
    world.change(world.members[0], obstacle=None)
    assert (counts(world.settle()), succession(world.job)) == ((1, 0, 1), "present")
    assert succession(replace(world.job, deleting=True)) == succession(None) == "none"


def test_a_suspension_waits_a_minute_at_most_for_a_submitter():
    world = running(ray=EXTERNAL)
    stuck_replacement(world, 0)
    world.edit(suspend=True)
    assert (world.settle(58).phase, world.settle(4).phase) == ("Running", "Suspended")


def test_a_remote_job_that_its_cluster_lost_is_a_disruption():
    world = running(ray=EXTERNAL, restart={"maxFailures": 0})
    world.fail(world.members[0], rank=None, reason="RemoteJobLost")
    assert (world.settle().phase, counts(world.status)) == ("Running", (2, 0, 1))


class RayMachine(Machine):
    @initialize(budget=st.integers(0, 2), in_place=st.booleans(), warm=st.booleans())
    def begin(self, budget, in_place, warm):
        self.world = World(runtime="Ray", restart={"maxFailures": budget, "inPlace": in_place})
        self.budget, self.broken, self.disrupted, self.completed = budget, set(), set(), {}
        self.blows = 0
        if warm:
            self.world.settle()

    def driver(self):
        name = self.world.members[0] if self.world.members else None
        return name if name and name in (self.running(index) for index in range(8)) else None

    @rule(index=ANY, kind=st.sampled_from(["Limit", "Signal", "Error"]))
    def rank_fails(self, index, kind):
        if name := self.driver():
            self.blows += 1
            self.broken.add(name)
            self.world.fail(name, kind)

    @rule(index=ANY)
    def agent_is_killed(self, index):
        self.blows += 1
        super().agent_is_killed(index)

    @rule(index=ANY, how=st.sampled_from(["evicted", "removed", "powered off"]), symptom=st.booleans())
    def pod_is_taken(self, index, how, symptom):
        self.blows += 1
        lost, driver = self.running(index), self.driver()
        super().pod_is_taken(index, how, None, 0)
        if symptom and driver and lost != driver:
            self.world.fail(driver, "Communication")

    @rule(index=ANY)
    def ranks_exit_0(self, index):
        if (name := self.driver()) and not self.world.agents[name].failure:
            self.world.agents[name].state = "completed"
            self.completed[self.world.agents[name].attempt] = name

    @invariant()
    def each_write_is_justified(self):
        status = self.world.status
        assert status.failures + status.disruptions <= self.blows, "a fault was counted twice"
        assert self.broken or not status.failures, "a disruption was a failure"
        assert self.disrupted or not status.disruptions, "a disruption was invented"

    @invariant()
    def the_phase_is_true(self):
        status = self.world.status
        drivers = [name for name in self.world.started.get(status.attempt, []) if name.startswith("job-0-")]
        assert len(drivers) == 1 if status.phase == "Running" else len(drivers) <= 1
        assert status.phase != "Succeeded" or status.attempt in self.completed
        assert (status.phase == "Failed") == (status.failures > self.budget)


def test_the_invariants_hold_on_ray():
    run_state_machine_as_test(RayMachine, settings=QUICK)


@pytest.mark.parametrize(("answers", "step"), [(True, 9), (False, None)])
def test_the_end_waits_a_moment_for_the_workers_last_steps(answers, step):
    world = running()
    driver, *workers = world.members
    world.now += 1
    world.agents[driver].state = "completed"
    world.agent(driver)
    world.flush()
    world.operate()
    assert (world.status.phase, shared_order(world.job).hurry) == ("Running", True)
    for name in workers:
        world.agents[name].more, world.agents[name].powered = {"progress": {"step": 9}}, answers
    status = world.settle(0 if answers else 3)
    assert (status.phase, status.progress and status.progress.step) == ("Succeeded", step)


def test_a_pod_that_has_yet_to_be_made_is_not_blamed_for_anothers_failure():
    world = running()
    world.evict(world.members[0])
    while world.status.attempt == 1:
        for name in list(world.pods):
            world.kubelet(name)
            world.agent(name)
        world.flush()
        world.operate(actions=0)
    assert world.members[0] not in world.pods
    world.exit(world.members[1])
    status = world.settle()
    assert (counts(status), status.last_failure.reason) == ((3, 1, 1), "ContainerKilled")


@pytest.mark.parametrize(("spec", "kept"), [({}, False), ({"checkpoint": {"uri": "s3://runs/a"}}, True)])
def test_an_evicted_movielens_worker_keeps_its_grace_period_if_it_can_save(spec, kept):
    world = World(script=None, trainer={"movielens": {"data": "/data"}}, **spec)
    assert world.settle().phase == "Running"
    world.change(world.members[1], role="worker")
    evicted = world.evict(world.members[1])
    for _ in range(2):
        world.flush()
        world.operate()
    assert (evicted.name in world.members, world.pods[evicted.name].due_at == evicted.due_at) == (False, kept)
