"""What has happened to a job, in order."""

from collections.abc import Sequence

from trainyard.api.model import epoch
from trainyard.api.reasons import Reason
from trainyard.client import Event, Job, Phase


def timeline(job: Job, events: Sequence[Event]) -> tuple[Event, ...]:
    """Return the job's creation and its Events. Once those have expired, the status gives the last failure and end."""
    status, known = job.status, [Event(job.created, Reason.CREATED, "", False)]
    if events:
        return (*known, *events)
    if (failure := status.last_failure) and failure.time:
        known.append(Event(epoch(failure.time), failure.reason, "The last failure", True))
    if status.completion_time:
        known.append(Event(epoch(status.completion_time), status.phase, "", status.phase == Phase.FAILED))
    return tuple(known)
