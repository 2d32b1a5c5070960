"""When a job takes a copy of its template."""

import pytest

from tests.controller.world import World
from tests.runtimes.jobs import trainer
from trainyard.api.template import PinnedTemplate


def write(world, generation, name="h100", **spec):
    spec = {"image": f"{name}:{generation}"} | spec
    world.templates[name] = PinnedTemplate(name=name, namespace="space", generation=generation, spec=spec)


def started():
    world = World(template="h100")
    write(world, 1)
    assert world.settle().phase == "Running"
    return world


def images(world):
    return {trainer(world.bodies[name])["image"] for name in world.members}


def test_a_job_waits_for_its_template_with_one_warning_and_no_pod():
    world = World(template="h100")
    status = world.settle(40)
    assert (status.phase, status.reason, world.pods) == ("Pending", "TemplateMissing", {})
    assert [event.reason for event in world.events if event.warning] == ["TemplateMissing"]
    assert world.plan().wake_at <= world.now + 30
    write(world, 3)
    assert (world.settle().phase, world.status.template.generation, images(world)) == ("Running", 3, {"h100:3"})


@pytest.mark.parametrize("change", [lambda world: write(world, 2), lambda world: world.templates.clear()])
def test_a_changed_template_reaches_neither_a_replacement_nor_a_resumed_job(change):
    world = started()
    change(world)
    world.restart_operator()
    world.evict(world.members[1])
    assert (world.settle(5).attempt, images(world)) == (2, {"h100:1"})
    world.edit(suspend=True)
    assert world.settle(5).phase == "Suspended"
    world.edit(suspend=False)
    assert (world.settle().phase, images(world)) == ("Running", {"h100:1"})


@pytest.mark.parametrize(
    ("edit", "image"), [({"args": ["a"]}, "h100:2"), ({"template": "cpu"}, "cpu:1"), ({"template": None}, "trainer")]
)
def test_a_job_that_was_edited_while_suspended_takes_a_new_copy(edit, image):
    world = started()
    write(world, 2)
    write(world, 1, "cpu")
    world.edit(suspend=True)
    world.settle(5)
    world.edit(suspend=False, **edit)
    assert (world.settle().phase, images(world)) == ("Running", {image})
    assert (world.status.template is None) == (image == "trainer")


def test_no_pod_is_made_before_the_copy_is_stored():
    world = World(template="h100")
    write(world, 1)
    for _ in range(3):
        world.operate(write_fails=True)
    write(world, 2)
    world.settle()
    assert {trainer(body)["image"] for body in world.bodies.values()} == {"h100:2"}


def test_a_template_that_breaks_the_pod_fails_the_job_and_is_named():
    world = World(template="h100")
    write(world, 1, podTemplate={"spec": {"volumes": [{"emptyDir": {}}]}})
    status = world.settle()
    assert (status.phase, status.reason, world.pods) == ("Failed", "InvalidSpec", {})
    assert "podTemplate of the template space/h100" in status.message
