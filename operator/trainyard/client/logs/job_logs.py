"""Reading the logs of all of a job's pods as one."""

import heapq
from collections.abc import Iterator

from trainyard.api.job import Job
from trainyard.client.apiserver.connection import Connection
from trainyard.client.errors import Refused, Unreachable
from trainyard.client.feed import Stop
from trainyard.client.logs.from_history import Supplement
from trainyard.client.logs.pod_log import DENIED, PodLog
from trainyard.client.ranks import Choice, node_rank_of
from trainyard.client.records import LogLine, Pod


class Logs:
    """Reads the lines of one rank or of all, and remembers how far each pod's log has been read."""

    def __init__(
        self, connection: Connection, job: Job, rank: int | None = None, tail: int | None = None, whole: bool = False
    ) -> None:
        """With `whole`, all lines of the rank's node are read, since the agent's tell the attempts apart."""
        self._connection, self._job, self._tail = connection, job, None if whole else tail
        self._logs: dict[str, PodLog] = {}
        chosen = Choice.of(job, rank)
        self._choice = Choice(chosen.node) if whole else chosen

    def covers(self, pod: Pod) -> bool:
        """Say whether this pod holds the rank that was asked for."""
        return self._choice.node in (None, node_rank_of(pod, self._job))

    def so_far(self, pods: list[Pod], stop: Stop) -> Iterator[LogLine]:
        """Return the lines that are there now, merged by time. `tail` does not apply to pods that start later."""
        started = [pod for pod in pods if pod.started and self.covers(pod)]
        self._logs = {pod.name: PodLog(self._connection, self._job, pod, self._tail) for pod in started}
        history = Supplement(self._job, self._choice, self._tail)
        live = (history.fill_start(pod, self._so_far(pod, stop)) for pod in started)
        return heapq.merge(history.of_gone_pods(started), *live, key=lambda line: line.time)

    def follow(self, pod: Pod, stop: Stop) -> Iterator[LogLine]:
        """Return the pod's further lines, until it ends."""
        log = self._logs.get(pod.name) or PodLog(self._connection, self._job, pod, None)
        return filter(self._wanted, log.follow(stop))

    def _so_far(self, pod: Pod, stop: Stop) -> Iterator[LogLine]:
        try:
            yield from filter(self._wanted, self._logs[pod.name].so_far(stop))
        except (Refused, Unreachable) as error:  # one dead node must not hide what the others say
            if isinstance(error, Refused) and error.code in DENIED:
                raise
            note = f"[trainyard] Cannot read the log of {pod.name}: {error}\n"
            yield LogLine(note.encode(), pod.name, pod.node_rank, 0)

    def _wanted(self, line: LogLine) -> bool:
        return line.gap or self._choice.rank in (None, line.rank)
