"""The interface through which a client reaches one job's agents, and its implementation for a cluster."""

import io
from abc import ABC, abstractmethod

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.client import following
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.errors import NotFound
from trainyard.client.records import TERMINATING, Pod, parse_job
from trainyard.runtimes import paths


def bridge(root: str = "/trainyard") -> list[str]:
    """Return the command that connects to a pod's agent. `root` stands in for /trainyard in a local job."""
    run, library = (path.replace("/trainyard", root, 1) for path in (paths.RUN, paths.LIBRARY))
    return [f"{run}/python", "-I", "-S", f"{library}/trainyard_agent/bridge.py", run]


class Access(ABC):
    name: str

    @abstractmethod
    def job(self) -> Job:
        """Return the job as it is now. Raise NotFound if it is gone."""

    @abstractmethod
    def pods(self) -> list[Pod]:
        """Return the pods whose training container runs, by node rank."""

    @abstractmethod
    def open(self, pod: str) -> io.RawIOBase:
        """Return a connection to a pod's agent."""

    @abstractmethod
    def join(self, pod: str, words: list[str], tty: bool) -> int:
        """Run the bridge in a pod with these words, on this process's standard streams, and return its exit code."""

    @abstractmethod
    def end(self) -> None:
        """Stop the job without asking its agents."""


class ClusterAccess(Access):
    def __init__(self, connection: Connection, job: Job) -> None:
        self.name, self._connection, self._job = job.name, connection, job
        self._path = path_of(names.PLURAL, job.namespace, job.name)

    def job(self) -> Job:
        job = parse_job(self._connection.request("GET", self._path))
        if job.uid != self._job.uid or job.deleting:
            raise NotFound(f"{self.name} has been deleted")
        return job

    def pods(self) -> list[Pod]:
        found = following.pods_of(self._connection, self._job)
        return [pod for pod in found if pod.started and not pod.ended and pod.state != TERMINATING]

    def open(self, pod: str) -> io.RawIOBase:
        from trainyard.client.pods.exec_stream import ExecStream  # its library is slow to import

        return ExecStream(self._connection, self._job.namespace, pod, bridge())

    def join(self, pod: str, words: list[str], tty: bool) -> int:
        from trainyard.client.pods import terminal
        from trainyard.client.pods.exec_stream import ExecStream

        with ExecStream(self._connection, self._job.namespace, pod, bridge() + words, tty) as stream:
            return terminal.join(stream, tty)

    def end(self) -> None:
        self._connection.request("DELETE", self._path, {"preconditions": {"uid": self._job.uid}})
