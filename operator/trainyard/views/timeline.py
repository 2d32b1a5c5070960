"""What has happened to a job, in order."""

from collections.abc import Iterator, Sequence

from trainyard.api.model import epoch
from trainyard.api.reasons import KNOWN, Category, Reason
from trainyard.api.status import AttemptRecord
from trainyard.client import Event, Job, Phase

CLOCK_SECONDS = 30
"""An attempt's Event comes once its ranks have all started, which is a moment after the time in the status."""


def timeline(job: Job, events: Sequence[Event]) -> tuple[Event, ...]:
    """Return the job's creation and its Events. For the time whose Events have expired, the status stands in."""
    since = events[0].time if events else float("inf")
    remembered = [event for event in _from_status(job) if event.time < since - CLOCK_SECONDS]
    return (Event(job.created, Reason.CREATED, "", False), *remembered, *events)


def ended_in_fault(attempt: AttemptRecord) -> bool:
    """Return False for an attempt that still runs, or that ended by plan: a success, a suspension or a resize."""
    if not attempt.reason or attempt.reason == Reason.SUSPENDED:
        return False
    return attempt.reason not in KNOWN or KNOWN[attempt.reason].category != Category.NORMAL


def _from_status(job: Job) -> Iterator[Event]:
    status = job.status
    for attempt in status.attempts or ():
        yield Event(epoch(attempt.start_time), Reason.STARTED, f"Attempt {attempt.number} started.", False)
        if attempt.end_time and attempt.reason:
            step = "" if attempt.last_step is None else f" (at step {attempt.last_step})"
            yield Event(epoch(attempt.end_time), attempt.reason, f"{attempt.message}{step}", ended_in_fault(attempt))
    if not status.attempts and (failure := status.last_failure) and failure.time:
        yield Event(epoch(failure.time), failure.reason, "The last failure", True)
    if status.completion_time:
        yield Event(epoch(status.completion_time), status.phase, "", status.phase == Phase.FAILED)
