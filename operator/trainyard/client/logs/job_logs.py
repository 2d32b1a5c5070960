"""Reading the logs of all of a job's pods as one."""

import heapq
from collections.abc import Iterator

from trainyard.api import roles
from trainyard.api.job import Job
from trainyard.client.apiserver.connection import Connection
from trainyard.client.errors import Refused, TrainyardError, Unreachable
from trainyard.client.feed import Stop
from trainyard.client.logs.pod_log import DENIED, PodLog
from trainyard.client.records import LogLine, Pod, ranks_per_node


class Logs:
    """Reads the lines of one rank or of all, and remembers how far each pod's log has been read."""

    def __init__(self, connection: Connection, job: Job, rank: int | None = None, tail: int | None = None) -> None:
        self._connection, self._job, self._tail = connection, job, tail
        self._logs: dict[str, PodLog] = {}
        per_node = ranks_per_node(job)
        self._rank = rank if per_node else None
        self._node_rank = None if rank is None else rank // (per_node or 1)
        count = roles.group_size(job.status.ray_cluster, job.spec) * (per_node or 1)
        if rank is not None and not 0 <= rank < count:
            raise TrainyardError(f"{job.name} has no rank {rank}: its ranks are 0 to {count - 1}")

    def covers(self, pod: Pod) -> bool:
        """Say whether this pod holds the rank that was asked for."""
        of_kuberay = self._job.status.kube_ray_pods or []
        node_rank = of_kuberay.index(pod.name) if pod.name in of_kuberay else pod.node_rank
        return self._node_rank in (None, node_rank)

    def so_far(self, pods: list[Pod], stop: Stop) -> Iterator[LogLine]:
        """Return the lines that are there now, merged by time. `tail` does not apply to pods that start later."""
        started = [pod for pod in pods if pod.started and self.covers(pod)]
        self._logs = {pod.name: PodLog(self._connection, self._job, pod, self._tail) for pod in started}
        return heapq.merge(*(self._so_far(pod, stop) for pod in started), key=lambda line: line.time)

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
        return line.gap or self._rank is None or self._rank == line.rank
