"""The core under reordered and repeated events, stale caches, failed writes and operator restarts."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.controller.world import World
from trainyard.api.failure import Kind
from trainyard.api.group import Stage
from trainyard.controller import members
from trainyard.controller.faults import blame
from trainyard.controller.reconcile import STAGES
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import resizes
from trainyard.controller.stages import stopping

ANY = st.integers(0, 63)
QUICK = settings(max_examples=150, stateful_step_count=40, suppress_health_check=list(HealthCheck))


def pick(items, index):
    items = list(items)
    return items[index % len(items)] if items else None


class Machine(RuleBasedStateMachine):
    """It keeps its own account of what was done to each attempt, and holds the stored statuses against that."""

    @initialize(budget=st.integers(0, 2), in_place=st.booleans(), warm=st.booleans())
    def begin(self, budget, in_place, warm):
        self.world, self.budget = World(restart={"maxFailures": budget, "inPlace": in_place}), budget
        self.broken, self.disrupted, self.completed = set(), set(), {}
        self.checked = 0
        if warm:
            self.world.settle()

    def running(self, index):
        agents = self.world.agents.items()
        return pick([n for n, a in agents if a.powered and a.state == "running" and not a.terminating], index)

    @rule(write_fails=st.booleans(), actions=st.none() | st.integers(0, 2), sees_job=st.booleans())
    def operator_passes(self, write_fails, actions, sees_job):
        if sees_job:
            self.world.seen_job = self.world.job
        self.world.operate(write_fails, actions)

    @rule(seconds=st.sampled_from([0, 30]))
    def operator_restarts(self, seconds):
        self.world.now += seconds
        self.world.restart_operator()

    @rule(index=ANY, again=st.booleans())
    def message_arrives(self, index, again):
        if message := pick(self.world.in_flight, index):
            self.world.deliver(message)
            if not again:
                self.world.in_flight.remove(message)

    @rule(rounds=st.integers(1, 4))
    def channel_outruns_the_watch(self, rounds):
        world = self.world
        for _ in range(rounds):
            for name in list(world.agents):
                world.agent(name)
            for message in [message for message in world.in_flight if message[0] == "report"]:
                world.in_flight.remove(message)
                world.deliver(message)
            world.operate()

    @rule(index=ANY)
    def kubelet_steps(self, index):
        if name := pick(self.world.pods, index):
            self.world.kubelet(name)

    @rule(index=ANY)
    def agent_steps(self, index):
        self.world.agent(pick(self.world.agents, index))

    @rule(seconds=st.sampled_from([0, 3, 25]))
    def all_is_well(self, seconds):
        self.world.settle(seconds)

    @rule(index=ANY, kind=st.sampled_from(["Limit", "Signal", "Error"]))
    def rank_fails(self, index, kind):
        if name := self.running(index):
            self.broken.add(self.world.agents[name].attempt)
            self.world.fail(name, kind)

    @rule(index=ANY)
    def agent_is_killed(self, index):
        if name := self.running(index):
            self.broken.add(self.world.agents[name].attempt)
            self.world.exit(name)

    @rule(
        index=ANY,
        how=st.sampled_from(["evicted", "removed", "powered off"]),
        symptom=st.sampled_from([None, "Communication", "Error"]),
        rounds=st.sampled_from([3, 0]),
    )
    def pod_is_taken(self, index, how, symptom, rounds):
        world = self.world
        if not (name := self.running(index)):
            return
        attempt = world.agents[name].attempt
        self.disrupted.add(attempt)
        if how == "evicted":
            world.evict(name)
        elif how == "removed":
            world.remove(name)
        else:
            world.agents[name].powered = False
        for peer, agent in world.agents.items():
            if symptom and (agent.attempt, agent.state) == (attempt, "running") and peer != name:
                world.fail(peer, symptom)
        self.channel_outruns_the_watch(rounds)

    @rule(index=ANY)
    def ranks_exit_0(self, index):
        if (name := self.running(index)) and not self.world.agents[name].failure:
            self.world.agents[name].state = "completed"
            self.completed.setdefault(self.world.agents[name].attempt, set()).add(name)

    @rule()
    def suspension_is_toggled(self):
        self.world.edit(suspend=not self.world.job.spec.suspend)

    @invariant()
    def each_write_is_justified(self):
        statuses = self.world.statuses
        for before, after in zip(statuses[self.checked :], statuses[self.checked + 1 :], strict=False):
            failed, disrupted = after.failures - before.failures, after.disruptions - before.disruptions
            assert not before.finished, "a finished job changed"
            assert after.attempt - before.attempt in (0, 1), "an attempt was skipped or repeated"
            assert (failed, disrupted) in ((0, 0), (0, 1), (1, 0)), "a fault was counted twice"
            assert not (failed or disrupted) or after.attempt > before.attempt or after.finished
            assert not failed or before.attempt in self.broken or self.was_killed(after), "a disruption was a failure"
            assert not disrupted or before.attempt in self.disrupted or self.was_taken(after), (
                "a disruption was invented"
            )
        self.checked = max(0, len(statuses) - 1)

    def was_killed(self, status):
        """An agent killed in one attempt may be noticed only in the next."""
        return status.last_failure.reason == "ContainerKilled" and bool(self.broken)

    def was_taken(self, status):
        return bool(self.disrupted) and status.last_failure.reason in ("Evicted", "PodDeleted", "NodeLost")

    @invariant()
    def the_phase_is_true(self):
        world, status = self.world, self.world.status
        ranks = {attempt: sorted(name.split("-")[1] for name in names) for attempt, names in world.started.items()}
        assert all(len(set(started)) == len(started) for started in ranks.values()), "two pods held one rank"
        if status.phase == "Running":
            assert ranks.get(status.attempt) == ["0", "1"], "Running, but a rank never started"
        if status.phase == "Succeeded":
            assert len(self.completed.get(status.attempt, ())) == 2, "Succeeded, but a rank did not"
        assert (status.phase == "Failed") == (status.failures > self.budget)

    def teardown(self):
        """Once the faults end, the job runs or holds nothing."""
        world = getattr(self, "world", None)
        if not world:
            return
        status = world.settle(60)
        self.each_write_is_justified()
        self.the_phase_is_true()
        holding = [name for name, pod in world.pods.items() if not pod.released and world.agents[name].powered]
        if status.finished:
            assert not holding, "a finished job holds a pod"
        elif world.job.spec.suspend:
            assert status.phase == "Suspended"
            assert not holding
        else:
            assert (status.phase, sorted(holding)) == ("Running", world.members)


class ResizingMachine(Machine):
    """The same for a job with spares or an elastic one, whose nodes are edited and whose cluster fills and empties."""

    @initialize(budget=st.integers(0, 2), spares=st.integers(0, 1), elastic=st.booleans(), warm=st.booleans())
    def begin(self, budget, spares, elastic, warm):
        size = {"nodes": 3, "elastic": {"minNodes": 2}, "spareNodes": spares} if elastic else {"spareNodes": 1 + spares}
        self.world, self.budget = World(restart={"maxFailures": budget}, **size), budget
        self.broken, self.disrupted, self.completed = set(), set(), {}
        self.checked = 0
        if warm:
            self.world.settle()

    @rule(edits=st.lists(st.integers(2, 5), min_size=1, max_size=2), passes=st.integers(0, 3))
    def nodes_are_edited(self, edits, passes):
        for nodes in edits if self.world.job.spec.elastic else ():
            self.world.edit(nodes=nodes)
            self.world.seen_job = self.world.job
            self.channel_outruns_the_watch(passes)

    @rule(room=st.integers(1, 7))
    def room_changes(self, room):
        self.world.room = room

    @rule(index=ANY, how=st.sampled_from(["evict", "remove"]))
    def any_pod_is_taken(self, index, how):
        """Also one that is a spare, a newcomer, or stopping for a resize."""
        if name := pick([name for name, pod in self.world.pods.items() if pod.node and not pod.deleting], index):
            self.disrupted.add(self.world.status.attempt)
            getattr(self.world, how)(name)

    @invariant()
    def the_phase_is_true(self):
        world, status = self.world, self.world.status
        for placed in world.placements.values():
            [nodes] = {nodes for _, nodes in placed.values()}
            ranks = [rank for rank, _ in placed.values()]
            assert nodes >= 2, "an attempt had too few nodes"
            assert len(set(ranks)) == len(ranks) and max(ranks) < nodes, "two pods held one rank"  # noqa: PT018
        placed = world.placements.get(status.attempt, {})
        whole = {nodes for _, nodes in placed.values()} == {len(placed)}
        assert status.phase != "Running" or whole, "Running, but a rank never started"
        if status.phase == "Succeeded":
            assert (whole, self.completed.get(status.attempt)) == (True, set(placed)), "Succeeded, but a rank did not"
        assert (status.phase == "Failed") == (status.failures > self.budget)
        assert status.restarts <= status.failures + status.disruptions, "a resize was counted as a restart"

    def teardown(self):
        """Once the faults end and there is room, the job has its full size and its spares, or holds nothing."""
        if world := getattr(self, "world", None):
            world.room = 99
            world.settle(30)
            world.now += resizes.LONGEST_HOLD
            world.restart_operator()
            super().teardown()
            spec, nodes = world.job.spec, world.status.nodes
            assert world.status.phase != "Running" or (nodes.training, nodes.spare) == (spec.nodes, spec.spare_nodes)


@pytest.mark.parametrize("machine", [Machine, ResizingMachine])
def test_the_invariants_hold(machine):
    run_state_machine_as_test(machine, settings=QUICK)


def charge_without_a_fresh_read(monkeypatch):
    def stop(status, members, observation, runtime):
        return stopping.stop(status, members, replace(observation, fresh=True), runtime)

    monkeypatch.setitem(STAGES, Stage.STOPPING, stop)


def blame_in_the_wrong_order(monkeypatch):
    monkeypatch.setitem(blame.ORDER, Kind.ERROR, -1)


def charge_before_all_have_answered(monkeypatch):
    monkeypatch.setattr(members.Member, "stopped", True)


def succeed_on_any_stop(monkeypatch):
    monkeypatch.setattr(stopping, "begin", lambda status, _, now: stopping.succeed(status, now, Runtime()))


@pytest.mark.parametrize(
    "bug", [charge_without_a_fresh_read, blame_in_the_wrong_order, charge_before_all_have_answered, succeed_on_any_stop]
)
def test_a_bug_put_in_on_purpose_is_caught(monkeypatch, bug):
    bug(monkeypatch)
    with pytest.raises(AssertionError, match="Failing test case"):
        run_state_machine_as_test(
            Machine, settings=settings(QUICK, phases=[Phase.generate], report_multiple_bugs=False)
        )
