"""Why a job waits or failed, and what to try, from its status, its Events and its log."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from trainyard.api import template
from trainyard.api.model import Json, timestamp
from trainyard.api.reasons import Reason
from trainyard.client import Client, Event, Job, KeptJob, LogLine, TrainyardError
from trainyard.client.ranks import ranks_per_node
from trainyard.views import summaries
from trainyard.views.advice import advice
from trainyard.views.timeline import timeline
from trainyard.views.tracebacks import whole_traceback

LOG_LINES = 2000


@dataclass(frozen=True, slots=True)
class Explanation:
    job: Job
    headline: str
    facts: tuple[str, ...]
    """The status's message, the progress and the last checkpoint, where there are any."""
    timeline: tuple[Event, ...]
    traceback: str
    """The last failure's message, completed from the log where the log has more."""
    advice: tuple[str, ...]

    @property
    def merged(self) -> Json:
        """The fields that a template can give, as the job runs with them. It is empty for a job without a template."""
        return (
            self.job.spec.model_dump(mode="json", include={*template.FIELDS}, exclude_none=True, exclude_unset=True)
            if self.job.unmerged
            else {}
        )

    def to_json(self) -> Json:
        entries = [{"time": timestamp(e.time), "reason": str(e.reason), "message": e.message} for e in self.timeline]
        status = {key: value for key, value in self.job.status.to_json().items() if key != "conditions"}
        details = {"timeline": entries, "traceback": self.traceback, "try": list(self.advice)}
        return {"name": self.job.name, **status, **details} | ({"merged": self.merged} if self.merged else {})


def explain(job: Job, events: Sequence[Event], traceback: str, now: float) -> Explanation:
    status = job.status
    state = summaries.outcome(job.name, status) if status.finished else f"{job.name} is {status.phase}"
    facts = (
        status.message,
        summaries.progress_line(status.progress) if status.progress else "",
        f"Size: {size}" if (size := summaries.size(job.spec, status)) else "",
        f"Template: {pinned.title}, generation {pinned.generation}" if (pinned := status.template) else "",
        f"Last checkpoint: {status.saved.uri}" if status.saved else "",
        f"Artifacts: {summaries.counted(kept.files, 'file')} as of {kept.time}" if (kept := status.artifacts) else "",
        f"Not being kept: {status.not_kept}" if status.not_kept else "",
    )
    return Explanation(
        job,
        headline=f"{state}: {status.reason}",
        facts=tuple(filter(None, facts)),
        timeline=timeline(job, events),
        traceback=traceback,
        advice=tuple(advice(job, events, now)),
    )


def gather(client: Client, name: str) -> Explanation:
    """Read a job and explain it."""
    return gather_live(client, client.get(name))


def gather_live(client: Client, job: Job, known: Explanation | None = None) -> Explanation:
    """Explain a job of the cluster. Its Events and its log are optional, since they may have expired or be forbidden.

    With an earlier explanation of the same failure, the log is not read again.
    """
    events = []
    with contextlib.suppress(TrainyardError):
        events = client.events(job.name)
    same = known and (known.job.uid, known.job.status.last_failure) == (job.uid, job.status.last_failure)
    traceback = known.traceback if known and same else _traceback(job, functools.partial(client.logs, job.name))
    return explain(job, events, traceback, time.time())


def gather_kept(kept: KeptJob) -> Explanation:
    """Explain a job from its history alone."""
    return explain(kept.job, [], _traceback(kept.job, kept.logs), time.time())


def _traceback(job: Job, read_logs: Callable[..., Iterator[LogLine]]) -> str:
    failure = job.status.last_failure
    if failure and (failure.reason == Reason.EXCEPTION or (failure.exit_code == 1 and "  File " in failure.message)):
        with contextlib.suppress(TrainyardError):
            return whole_traceback(
                failure, read_logs(rank=failure.rank if ranks_per_node(job) else None, tail=LOG_LINES)
            )
    return failure.message if failure else ""
