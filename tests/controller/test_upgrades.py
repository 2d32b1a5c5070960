"""An upgrade restarts no job, and never mixes the ranks of two releases."""

from dataclasses import replace

import pytest
from pydantic import BaseModel

from tests.controller.test_policies import crash, running
from tests.controller.test_stored import STORED, pods_of
from tests.controller.world import SETTINGS, Agent, World
from trainyard.api.job import Job
from trainyard.api.spec import Spec
from trainyard.controller.consistency import spec_digest as module
from trainyard.controller.consistency.spec_digest import is_unchanged, spec_digest
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Actions
from trainyard.controller.reconcile import reconcile

DIGESTS = [  # the first of each pair is what the first release computed
    ({"script": "a.py"}, "f6cbca", "2:597f44"),
    ({"trainer": {"averaging": {}}, "runtime": "Ray", "ray": {"dashboard": False}, "s3": {}}, "aa8bbb", "2:4c8381"),
    (
        {
            "trainer": {"modernbert": {"data": "/d", "weightDecay": 0.0, "epochs": 2}},
            "checkpoint": {"uri": "/c", "keep": 3},
        },
        "9e84bd",
        "2:9e1b88",
    ),
    (
        {"command": ["a"], "nodes": 2, "restart": {"inPlace": False}, "podTemplate": {"spec": {"affinity": None}}},
        "2a551b",
        "2:abbb43",
    ),
]


@pytest.mark.parametrize(("fields", "first", "second"), DIGESTS)
def test_a_stored_digest_of_either_version_matches_its_spec_and_no_other(fields, first, second):
    spec = Spec.model_validate(fields)
    assert spec_digest(spec) == second
    for stored in (first, second):
        assert is_unchanged(spec, stored)
        assert is_unchanged(spec.model_copy(update={"suspend": True}), stored)
        assert not is_unchanged(spec.model_copy(update={"nodes": 9}), stored)


@pytest.mark.parametrize(("fields", "first", "second"), DIGESTS)
def test_a_release_may_change_a_default(fields, first, second):
    class Later(Spec):
        nodes: int = 5

    spec = Later.model_validate(Spec.model_validate(fields).to_json())
    assert (is_unchanged(spec, first), is_unchanged(spec, second)) == (True, True)


def test_no_field_has_gained_a_default_which_would_need_a_new_version_of_the_digest():
    def defaulted(model):
        for field in model.model_fields.values():
            kinds = getattr(field.annotation, "__args__", [field.annotation])
            if inner := [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]:
                yield from (f"{field.alias}.{name}" for name in defaulted(inner[0]))
            elif not field.is_required() and field.get_default(call_default_factory=True) is not None:
                yield field.alias

    def paths(table):
        for name, value in table.items():
            yield from (f"{name}.{rest}" for rest in paths(value)) if isinstance(value, dict) else [name]

    frozen = {path for path in defaulted(Spec) if not path.startswith(("timeouts", "suspend", "restart.maxFailures"))}
    assert frozen == set(paths(module._defaults_of_version_1()))


def test_a_job_with_a_digest_of_version_1_goes_on_and_keeps_its_streak_through_a_suspension():
    world = running()
    group = world.status.group.but(spec_digest=spec_digest(world.job.spec, 1))
    world.job = replace(world.job, status=world.status.but(group=group))
    assert (world.settle(3).attempt, crash(world).group.streak.failures) == (1, 1)
    world.edit(suspend=True)
    world.settle(3)
    world.edit(suspend=False)
    assert (world.settle(3).phase, world.status.group.streak.failures) == ("Running", 1)


@pytest.mark.parametrize("changes", [{}, {"phase": "Resizing"}])
def test_a_status_of_a_later_version_is_left_alone(changes):
    body = STORED["1-kuberay-running"]
    pods = pods_of(Job.parse(body))
    job = Job.parse(body | {"status": body["status"] | changes | {"group": {"version": 2, "members": []}}})
    plan = reconcile(Observation(job, SETTINGS, 2e9, pods))
    assert (plan.status, plan.actions) == (job.status, Actions())
    assert [event.reason for event in plan.events] == ["OperatorTooOld"]


def upgrade(world, monkeypatch):
    """From now on, the agents of new pods say that their ranks exchange something else."""
    old, report = list(world.agents.values()), Agent.report
    monkeypatch.setattr(Agent, "report", lambda self: report(self).but(exchange=2 - any(self is o for o in old)))
    return set(world.members)


def test_old_pods_restart_in_place_until_one_is_replaced_and_then_all_are_at_no_cost(monkeypatch):
    world = running(nodes=3)
    old = upgrade(world, monkeypatch)
    assert (crash(world).attempt, set(world.members)) == (2, old)
    world.evict(world.members[1])
    status = world.settle(5)
    assert (status.phase, status.attempt, status.failures, status.disruptions) == ("Running", 3, 1, 1)
    assert (len(world.started[3]), old & set(world.started[3])) == (3, set())


def test_a_new_ray_worker_does_not_train_beside_old_ones(monkeypatch):
    world = World(runtime="Ray")
    assert world.settle().phase == "Running"
    old = upgrade(world, monkeypatch)
    world.evict(world.members[1])
    status = world.settle(5)
    assert (status.phase, status.attempt, status.failures, status.disruptions) == ("Running", 2, 0, 1)
    assert not old & set(world.members)
