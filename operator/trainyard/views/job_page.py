"""What one job's page shows: its state, its attempts with their causes, and where its time went."""

import dataclasses
from collections.abc import Iterator

from trainyard.api.model import Json, epoch
from trainyard.api.reasons import KNOWN, Reason
from trainyard.api.status import AttemptRecord
from trainyard.client import Job
from trainyard.client.ranks import rank_count
from trainyard.views import job_list, summaries
from trainyard.views.explanation import Explanation
from trainyard.views.timeline import ended_in_fault

MAX_EVENTS = 100
PAUSES: dict[str, str] = {Reason.SUSPENDED: "suspended", Reason.EDITED: "suspended", Reason.REFRESHING: "waiting"}
"""What the time after an attempt went to, by the reason of its end. After any other, the job was recovering."""


def overview(explained: Explanation, archived: bool, now: float) -> Json:
    job, status = explained.job, explained.job.status
    events = [dataclasses.asdict(event) for event in explained.timeline[-MAX_EVENTS:]]
    return job_list.row(job, archived) | {
        "finished": status.finished,
        "suspend": job.spec.suspend,
        "wantedNodes": job.spec.nodes,
        "ranks": rank_count(job),
        "size": summaries.size(job.spec, status),
        "attempt": status.attempt,
        "metrics": status.metrics,
        "samplesPerSecond": status.progress and status.progress.samples_per_second,
        "time": status.time and status.time.to_json(),
        "notKept": status.not_kept,
        "culprit": status.last_failure and summaries.culprit(status.last_failure),
        "traceback": explained.traceback,
        "advice": explained.advice,
        "events": events,
        "attempts": [_attempt(job, attempt) for attempt in status.attempts or ()],
        "spans": list(spans(job, None if archived else now)),
    }


def spans(job: Job, now: float | None) -> Iterator[Json]:
    """Yield the job's life in consecutive spans. The first may hide attempts that the status has forgotten."""
    status, at = job.status, job.created
    attempts = status.attempts or []
    kind = "earlier" if attempts and attempts[0].number > 1 else "waiting"
    last_known = max([at, *(epoch(time) for a in attempts for time in (a.start_time, a.end_time) if time)])
    end = epoch(status.completion_time) if status.completion_time else now or last_known
    for attempt in attempts:
        began, ended = epoch(attempt.start_time), epoch(attempt.end_time) if attempt.end_time else end
        yield {"kind": kind, "from": at, "to": max(at, began)}
        yield {"kind": "training", "from": began, "to": ended, "attempt": attempt.number}
        kind, at = PAUSES.get(attempt.reason or "", "recovering"), ended
    if end > at:
        yield {"kind": kind, "from": at, "to": end}


def marks(job: Job, first_steps: dict[int, int], checkpoint_steps: list[int]) -> list[Json]:
    """Return the steps to mark on a curve. Of an attempt that the status has forgotten, only the restart is known."""
    records = {attempt.number: attempt for attempt in job.status.attempts or ()}
    found = [{"step": step, "kind": "checkpoint", "text": "Checkpoint"} for step in checkpoint_steps]
    for number in sorted(first_steps.keys() | records.keys()):
        if (attempt := records.get(number)) and (kind := _kind(attempt)) and attempt.last_step is not None:
            found.append({"step": attempt.last_step, "kind": kind, "text": f"{attempt.reason}: {attempt.message}"})
        elif not attempt and (later := first_steps.get(number + 1)) is not None:
            found.append({"step": later, "kind": "fault", "text": f"Attempt {number + 1} began"})
    return found


def _kind(attempt: AttemptRecord) -> str | None:
    """Return whether an attempt ended in a fault or a resize, or None if neither."""
    if attempt.reason in (Reason.RESIZING, Reason.RESIZED):
        return "resize"
    return "fault" if ended_in_fault(attempt) else None


def _attempt(job: Job, attempt: AttemptRecord) -> Json:
    known, kind = KNOWN.get(attempt.reason or ""), _kind(attempt)
    remedy = known.remedy.format(job=f"{job.name} -n {job.namespace}") if known and kind == "fault" else ""
    times = {"from": epoch(attempt.start_time), "to": attempt.end_time and epoch(attempt.end_time)}
    return attempt.to_json() | times | {"kind": kind, "remedy": remedy}
