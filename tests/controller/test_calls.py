"""Warm clusters, breakpoints and held failures, on a virtual clock."""

from tests.controller.test_policies import crash, running, tell
from trainyard.controller.orders import shared_order

RAISED = {"kind": "Error", "reason": "Exception", "summary": "Rank 1 raised KeyError", "rank": 1}
STILL = {"firstStepSeconds": 1, "quietSeconds": 1000}


def warm(**spec):
    return running(script=None, interactive={}, **spec)


def test_a_cluster_closes_only_once_every_pod_is_idle():
    world = warm()
    tell(world, 0, calls={"idle": True})
    tell(world, 1, calls={"running": "train"})
    assert (world.settle().reason, shared_order(world.job).closing) == ("Training", None)
    tell(world, 1, calls={"idle": True})
    assert (world.settle().group.closing, shared_order(world.job).closing) == ("IdleTooLong", True)


def test_no_failure_of_a_call_ends_a_cluster_or_delays_its_next_attempt():
    world = warm(restart={"maxFailures": 0})
    pods = world.members
    for failures in range(1, 6):
        status = crash(world, fatal=True)
        assert (status.phase, status.reason, status.failures, world.members) == ("Running", "Ready", failures, pods)


def test_waiting_for_calls_is_no_hang_but_a_call_can_hang():
    world = warm(timeouts={"progressSeconds": 10})
    for node in (0, 1):
        tell(world, node, pace=STILL, calls={})
    assert world.settle(20).attempt == 1
    tell(world, 1, calls={"running": "train"})
    assert world.settle(8).last_failure.reason == "Hang"


def test_an_exception_that_no_client_fetches_frees_the_ranks_that_wait_for_its_rank():
    world = warm()
    tell(world, 1, calls={"raised": RAISED})
    assert world.settle(5).attempt == 1  # the others have ended too, so the objects may live
    tell(world, 0, calls={"running": "train"})
    assert world.settle().attempts[0].message == "Rank 1 raised KeyError"


def test_a_breakpoint_is_no_hang():
    world = running(timeouts={"progressSeconds": 10})
    tell(world, 0, pace=STILL)
    tell(world, 1, pace=STILL, breakpoints=[{"rank": 1, "place": "a.py:3 in f"}])
    status = world.settle(60)
    assert (status.attempt, status.reason) == (1, "AtBreakpoint")
    assert status.message.startswith("Rank 1 waits at a breakpoint at a.py:3 in f. Attach: trainyard debug ")


def test_a_held_job_fails_for_its_own_cause_whatever_becomes_of_its_pods():
    world = running(restart={"maxFailures": 1, "holdSeconds": 30})
    assert crash(world).attempt == 2
    assert crash(world).reason == "Holding"
    world.evict(world.members[1])
    world.restart_operator()
    assert (world.settle(25).reason, world.status.finished) == ("Holding", False)
    status = world.settle(10)
    assert (status.phase, status.attempt, status.failures, status.disruptions) == ("Failed", 2, 2, 0)
