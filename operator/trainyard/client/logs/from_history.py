"""Takes from a job's history the lines that its pods no longer have. The store is asked only if some are missing."""

import functools
import itertools
from collections.abc import Generator, Iterator

from trainyard.api.job import Job
from trainyard.api.model import epoch
from trainyard.api.status import Status
from trainyard.client.errors import TrainyardError
from trainyard.client.kept import access, gaps, logs
from trainyard.client.ranks import Choice
from trainyard.client.records import LogLine, Pod
from trainyard_store.job_folder import JobFolder

SKEW_SECONDS = 2
"""How far the times that the agent and the container runtime give one line may lie apart."""
CREATION_SECONDS = 2
"""How soon after the operator has first seen a job its pods usually exist."""


def are_the_first(pods: list[Pod], status: Status) -> bool:
    """Return whether it is certain that no pod ran the job's program before these."""
    if status.attempts and status.attempts[0].number == 1:
        began = epoch(status.attempts[0].start_time)
    elif status.start_time and status.attempt > 1:  # the first attempt is forgotten, or ran under the first release
        began = epoch(status.start_time) + CREATION_SECONDS
    else:
        return True
    return all(pod.created <= began for pod in pods)


class Supplement:
    def __init__(self, job: Job, choice: Choice, tail: int | None) -> None:
        self._job, self._choice, self._tail = job, choice, tail

    def of_gone_pods(self, present: list[Pod]) -> Iterator[LogLine]:
        """Yield the lines of pods that have been replaced or removed. A tail needs them only if no pod is left."""
        status = self._job.status
        if present and (self._tail is not None or are_the_first(present, status)):
            return
        if not (status.store and status.attempts):
            if present:
                yield gaps.note("The lines of any earlier pods are missing, since the job has no store")
            return
        try:
            with access.explained():
                yield from logs.lines(status, self._folder, self._choice, tail=self._tail, live=present)
        except TrainyardError as error:
            yield gaps.note(f"The lines of earlier pods are in the job's store, which cannot be read: {error}")

    def fill_start(self, pod: Pod, live: Iterator[LogLine]) -> Iterator[LogLine]:
        """Yield a pod's lines. If rotation has taken the first of them, those come from the history."""
        head = list(itertools.islice(live, 2))
        if self._job.status.store and self._tail is None and head and head[0].gap and not head[0].time:
            try:
                with access.explained():
                    stored = logs.of_pod(self._folder, self._choice, pod.name)
                    if len(head) == 1:  # the newest file is still empty
                        yield from stored
                    elif (yield from _until(head[1], stored)):
                        del head[0]
            except TrainyardError:
                pass  # the note on the gap stands
        yield from head
        yield from live

    @functools.cached_property
    def _folder(self) -> JobFolder:
        return access.folder_of(self._job)


def _until(first_live: LogLine, stored: Iterator[LogLine]) -> Generator[LogLine, None, bool]:
    """Yield the stored lines that came before the first live one, and return whether they reach that line."""
    near = []
    for line in itertools.takewhile(lambda line: line.time < first_live.time + SKEW_SECONDS, stored):
        if line.time < first_live.time - SKEW_SECONDS:
            yield line
        else:
            near.append(line)
    # The live log may begin in the middle of a long line.
    twins = [place for place, line in enumerate(near) if line.data.endswith(first_live.data)]
    place = min(twins, key=lambda place: abs(near[place].time - first_live.time), default=None)
    yield from (line for line in near if line.time < first_live.time) if place is None else near[:place]
    return place is not None
