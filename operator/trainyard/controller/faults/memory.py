"""Gives up snapshots and warm parents when they cause failures: by filling the memory, or by holding a bad state."""

from trainyard.api.failure import Fault, Kind
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller import warnings
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.plan import Decision

MAX_STUCK = 2
"""After so many failures that started from one snapshot and made no progress, the snapshot itself is in doubt."""


def is_to_blame(fault: Fault, status: Status, members: list[Member]) -> bool:
    """Return whether memory ran out while the pods spent some on snapshots or on an unasked warm parent."""
    short = fault.failure.reason == Reason.OUT_OF_MEMORY or "low on resource: memory" in fault.failure.message
    spent = any(member.report and member.report.spends_memory for member in members)
    return short and spent and not group_of(status).frugal


def do_without(status: Status) -> Decision:
    message = (
        "The job ran out of memory, so it goes on without snapshots in memory and without a warm start that it did not "
        "ask for. No failure is counted. To have them, raise resources.limits.memory."
    )
    return warnings.warn(with_group(status, frugal=True), {Reason.SNAPSHOTS_OFF: message})


def after_failure(status: Status, fault: Fault) -> Decision:
    """Send the job back to storage if its snapshot has led to too many failures."""
    streak = group_of(status).streak
    if fault.kind == Kind.DISRUPTION or streak.snapshot_in in (None, status.attempt):
        return Decision(status)
    if streak.stuck + 1 < MAX_STUCK:
        return Decision(with_group(status, streak=streak.but(stuck=streak.stuck + 1)))
    message = f"{MAX_STUCK} attempts have failed after the snapshot of step {streak.step}, so the next uses storage."
    status = with_group(status, streak=streak.but(stuck=0, snapshot_in=None), snapshots_since=status.attempt + 1)
    return warnings.warn(status, {Reason.SNAPSHOT_LOST: message})
