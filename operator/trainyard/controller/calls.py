"""What the agents of a warm cluster say of their calls, and what follows for the job.

Calls go from the client to the agents, and never through the operator. An attempt runs one program: the processes
that answer calls, or one submitted script. The next attempt then waits for more work, until the cluster is closed.
"""

from trainyard.api.failure import Fault
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.protocol.reports import Calls


def is_open(status: Status, spec: Spec) -> bool:
    """Return whether the job is a warm cluster that goes on, whatever becomes of its present program."""
    return bool(spec.interactive) and not group_of(status).closing


def follow(status: Status, members: list[Member]) -> Status:
    """Begin to close the cluster if its client has asked for that, or if every pod has been idle for too long."""
    reports = [member.report.calls for member in members if member.report and member.report.calls]
    if not reports or group_of(status).closing:
        return status
    if any(calls.closed for calls in reports):
        return with_group(status, closing=Reason.CLOSED)
    if len(reports) == len(members) and all(calls.idle for calls in reports):
        return with_group(status, closing=Reason.IDLE_TOO_LONG)
    return status


def running(members: list[Member]) -> str | None:
    """Return the name of the call that is running, if any."""
    return next((calls.running for calls in _current(members) if calls.running), None)


def restart_request(members: list[Member]) -> Fault | None:
    """Return why the ranks must make way for new ones, if they must.

    A call that has raised on one rank leaves the others waiting in a collective. Its client cancels it, and this
    stands in for a client that is gone.
    """
    for calls in _current(members):
        if calls.restart:
            return calls.restart.as_fault().but(graceful=calls.graceful)
        if calls.raised and running(members):
            return calls.raised.as_fault()
    return None


def describe(status: Status, members: list[Member], spec: Spec, where: str) -> tuple[Reason, str]:
    """Return the reason and the message of a cluster whose ranks have started."""
    if name := running(members):
        return Reason.TRAINING, f"{name} is running on {where}."
    if not spec.interactive or group_of(status).closing:
        return Reason.READY, "The cluster is closing."
    return Reason.READY, f"Waiting for calls on {where}. The job ends after {spec.interactive.idle_limit} s of that."


def _current(members: list[Member]) -> list[Calls]:
    return [member.current.calls for member in members if member.current and member.current.calls]
