"""A status stays small, whatever the job goes through."""

from tests.controller.test_policies import crash, running, tell
from trainyard.api.failure import Kind
from trainyard.controller import group, phases, warnings
from trainyard.controller.faults import restarts
from trainyard.controller.pods.pod_faults import pod_fault
from trainyard.protocol.reports import MAX_TEXT


def test_a_long_message_is_cut():
    status = crash(running(), summary="a" * phases.MAX_MESSAGE, fatal=True)
    assert len(status.message) == phases.MAX_MESSAGE


def test_the_end_of_a_containers_last_words_is_kept():
    assert pod_fault(Kind.ERROR, "ExitCode", "exited", detail="a" + "b" * 2048).failure.message == "b" * 2048


def test_the_places_of_a_hang_are_cut():
    world = running(timeouts={"progressSeconds": 1}, restart={"maxFailures": 0})
    for rank, place in enumerate("ab"):
        tell(world, rank, pace={"quietSeconds": 9999}, stacks=[{"rank": rank, "place": place * MAX_TEXT}])
    assert len(world.settle().last_failure.message) == MAX_TEXT


def test_a_warning_too_many_raises_no_event():
    world = running()
    for number in range(warnings.MAX_WARNINGS + 1):
        tell(world, warnings={f"Warning{number}": "text"})
        world.settle()
    assert sum(event.warning for event in world.events) == warnings.MAX_WARNINGS


def test_a_cause_too_many_counts_as_other():
    world = running(restart={"maxFailures": 99})
    for number in range(restarts.MAX_CAUSES + 1):
        tell(world, pace={"firstStepSeconds": 1})
        crash(world, number % 2, reason=f"Cause{number}")
    assert list(world.status.group.causes) == [*(f"Cause{number}" for number in range(restarts.MAX_CAUSES)), "Other"]


def test_a_node_too_many_takes_the_place_of_the_first_avoided():
    nodes = [f"node{number}" for number in range(group.MAX_AVOIDED + 1)]
    assert group.avoiding(running().status, nodes).group.avoid == nodes[1:]
