"""Reading one attempt's lines: from the history, or by the line with which the agent announces each attempt."""

import contextlib
import heapq
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

from trainyard.api.job import Job
from trainyard.client.errors import TrainyardError
from trainyard.client.kept.jobs import KeptJob
from trainyard.client.logs.beginning import ANNOUNCEMENT
from trainyard.client.ranks import Choice
from trainyard.client.records import LogLine

NUMBER = re.compile(re.escape(ANNOUNCEMENT) + rb" ?([0-9]{1,9})\b")
U = TypeVar("U")


def from_history(job: Job, attempt: int | None, rank: int | None, tail: int | None) -> Iterator[LogLine] | None:
    """Return the lines of an attempt that is over, if the job's store can be read."""
    if attempt and attempt > job.status.attempt:
        raise TrainyardError(f"{job.name} has no attempt {attempt}: its last is {job.status.attempt}")
    if attempt and attempt < job.status.attempt:
        with contextlib.suppress(TrainyardError):
            return KeptJob.of(job).logs(attempt=attempt, rank=rank, tail=tail)
    return None


def last_of_each_pod(lines: Iterable[LogLine], count: int) -> Iterator[LogLine]:
    last: dict[str, deque[LogLine]] = {}
    for line in lines:
        last.setdefault(line.pod, deque(maxlen=count)).append(line)
    return heapq.merge(*last.values(), key=lambda line: line.time)


def of_attempt(job: Job, attempt: int | None, rank: int | None, updates: Iterable[U]) -> Iterator[U]:
    """Yield the attempt's lines, and all that is no line. What a pod wrote before an attempt belongs to that one."""
    marked = Choice.of(job, rank).rank
    begun: dict[str, int] = {}
    waiting: dict[str, list[U]] = {}
    for update in updates:
        if not (attempt and isinstance(update, LogLine)) or update.gap:
            yield update
            continue
        if announced := NUMBER.match(update.data):
            begun[update.pod] = int(announced[1])
        waiting.setdefault(update.pod, []).extend([update] if marked in (None, update.rank) else [])
        if update.pod in begun:
            lines = waiting.pop(update.pod)
            yield from lines if begun[update.pod] == attempt else ()
    if attempt == job.status.attempt:
        yield from (line for lines in waiting.values() for line in lines)
