"""Ray's groups of workers, and those that KubeRay's autoscaler sizes."""

import itertools

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.controller.test_ray import counts
from tests.controller.world import World
from trainyard.controller.observation import Observation
from trainyard.controller.orders import orders_for
from trainyard.controller.pods.pod_faults import without_autoscaler
from trainyard.controller.pods.state import PodState
from trainyard.controller.ray.kuberay import wanted_cluster

DRAINED = {"kind": "Error", "reason": "ScaledDown", "summary": "drained"}


class Autoscaled(World):
    """A world in which KubeRay keeps as many pods in each group as its replicas say."""

    def __init__(self, least):
        groups = [{"name": "gpu", "nodes": least, "maxNodes": 3}]
        super().__init__(runtime="Ray", nodes=1, ray={"groups": groups}, restart={"maxFailures": 100})
        self.replicas, self._numbers = {None: 1, "workers": 1, "gpu": least}, itertools.count()
        assert self.settle().phase == "Running"

    def in_group(self, group="gpu"):
        return [name for name, pod in self.pods.items() if pod.ray_cluster and pod.group == group and not pod.deleting]

    def flush(self):
        cluster = wanted_cluster(self.status, Observation(self.job, None, self.now)) if self.status.group else None
        for name in [name for name, pod in self.pods.items() if pod.ray_cluster and pod.ray_cluster != cluster]:
            self.remove(name)
        for group, replicas in self.replicas.items() if cluster else ():
            for _ in range(replicas - len(self.in_group(group))):
                name, role = f"ray-{next(self._numbers)}", "worker" if group else "head"
                self.pods[name] = PodState(name, f"uid-{name}", "uid", role=role, group=group, ray_cluster=cluster)
                self.change(name)
        super().flush()

    def agent(self, name):
        """An agent waits until its pod has been adopted."""
        pod = self.pods.get(name)
        if pod and (name in orders_for(self.seen_job) or pod.deleting):
            super().agent(name)

    def drain(self, name):
        self.agents[name].more = {"broken": DRAINED}

    def scale_down(self, name):
        self.replicas["gpu"] -= 1
        self.evict(name)

    def reasons(self):
        return [event.reason for event in self.events if "Scale" in event.reason]


def test_the_driver_waits_for_every_group_and_a_lost_worker_returns_to_its_own():
    world = World(runtime="Ray", nodes=1, ray={"groups": [{"name": "cpu", "nodes": 2}]})
    world.room = 3
    assert (world.settle().reason, world.started) == ("Unschedulable", {})
    world.room = 5
    assert (world.settle().phase, world.status.nodes.summary) == ("Running", "3/3")
    world.evict(world.members[3])
    assert counts(world.settle(5)) == (1, 0, 1)
    groups = [world.bodies[name]["metadata"]["labels"].get("trainyard.dev/group") for name in world.members]
    assert groups == [None, "workers", "cpu", "cpu"]


@pytest.mark.parametrize("least", [0, 1])
def test_workers_come_and_go_and_nothing_is_counted(least):
    world = Autoscaled(least)
    world.replicas["gpu"] = least + 2
    assert world.settle().nodes.summary == f"{least + 3}/{least + 3}"
    for name in world.in_group()[:2]:
        world.drain(name)
        world.settle(3)
        assert not world.pods[name].deleting  # or KubeRay would make it again
        world.scale_down(name)
    status = world.settle(5)
    assert (counts(status), status.reason, status.nodes.ready) == ((1, 0, 0), "Training", least + 1)
    assert world.reasons() == ["ScaledUp"] * 2 + ["ScaledDown"] * 2


def test_a_worker_without_room_is_a_warning_and_the_job_goes_on():
    world = Autoscaled(0)
    world.room, world.replicas["gpu"] = 3, 1
    status = world.settle(400)
    assert (counts(status), status.reason, world.reasons()) == ((1, 0, 0), "Training", ["ScaleUpWaiting"])


@pytest.mark.parametrize("least", [0, 1])
def test_the_loss_of_a_worker_that_was_not_drained_is_counted(least):
    world = Autoscaled(least)
    world.replicas["gpu"] = 1
    world.settle()
    world.evict(world.in_group()[0])
    status = world.settle(5)
    assert (counts(status), status.reason, status.nodes.summary) == ((1, 0, 1), "Training", "2/2")


def test_the_autoscalers_death_is_no_symptom_of_a_workers_loss_and_brings_a_new_head():
    world = Autoscaled(1)
    world.evict(world.in_group()[0])
    world.settle(5)
    [head] = world.in_group(None)
    states = {"trainer": {"running": {}}, "autoscaler": {"terminated": {"exitCode": 1, "reason": "Error"}}}
    world.change(head, fault=without_autoscaler(states))
    status = world.settle(10)
    assert (counts(status), status.last_failure.reason, status.reason) == ((2, 1, 1), "AutoscalerDied", "Training")
    assert head not in world.pods


STEPS = st.sampled_from(["up", "down", "evict", "fail", "restart", "pass", "settle"])


@settings(max_examples=60)
@given(st.integers(0, 1), st.lists(STEPS, max_size=8))
@example(1, ["up", "settle", "down", "fail", "up"])
def test_the_members_come_to_match_the_pods_and_only_faults_are_counted(least, steps):
    world = Autoscaled(least)
    for step in steps:
        joined = [name for name in world.in_group() if name in world.agents and world.agents[name].head]
        if step == "up":
            world.replicas["gpu"] = min(3, world.replicas["gpu"] + 1)
        elif step == "down" and joined and world.replicas["gpu"] > least:
            world.drain(joined[0])
            world.agent(joined[0])
            world.scale_down(joined[0])
        elif step == "evict" and joined:
            world.evict(joined[-1])
        elif step == "fail" and world.members[0] in world.agents:
            world.fail(world.members[0], rank=None)
        elif step == "restart":
            world.settle()
            world.restart_operator()
        elif step == "pass":
            world.flush()
            world.operate()
        elif step == "settle":
            world.settle()
    status = world.settle(30)
    assert (status.reason, sorted(world.members)) == ("Training", sorted(world.pods))
    assert status.nodes.ready == status.nodes.desired == 1 + world.replicas["gpu"]
    assert (status.failures <= steps.count("fail"), status.disruptions <= steps.count("evict")) == (True, True)
