"""Following one job: its changes, Events, pods and log lines as one stream, which ends when the job does."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.apiserver.watching import watch
from trainyard.client.errors import NotFound, Refused, Unreachable
from trainyard.client.feed import Feed, Stop
from trainyard.client.logs.job_logs import Logs
from trainyard.client.records import Event, LogLine, Pod, belongs, parse_job

FINAL_LOG_SECONDS = 15
"""How long to wait for more output from a finished job's pods. The log of a pod on a dead node never ends."""
MAX_HISTORY_READS = 3

Update = Job | Event | Pod | LogLine


@dataclass(frozen=True)
class _LogEnded:
    pod: str


def pods_of(connection: Connection, job: Job) -> list[Pod]:
    listed = connection.items(path_of("pods", job.namespace), labelSelector=f"{names.JOB_LABEL}={job.name}")
    return sorted((Pod.parse(body) for body in listed if belongs(body, job)), key=lambda pod: pod.sort_key)


def events_of(connection: Connection, job: Job) -> list[Event]:
    listed = connection.items(path_of("events", job.namespace), fieldSelector=f"involvedObject.uid={job.uid}")
    return [Event.parse(body) for body in sorted(listed, key=lambda body: body["metadata"]["name"])]


class Follower:
    """Follows one job. `logs` adds its log lines, and `details` its Events and pods."""

    def __init__(self, connection: Connection, job: Job, logs: Logs | None = None, details: bool = False) -> None:
        self._connection, self._job, self._logs, self._details = connection, job, logs, details
        self._feed: Feed[Update | _LogEnded] = Feed()
        self._reading: dict[str, bool] = {}
        """For each pod whose log has been opened, whether that log is still open."""
        self._starting: set[str] = set()
        """Pods that have a node and have not started. A short job can end before the kubelet says that they run."""

    def updates(self, timeout: float | None = None) -> Iterator[Update]:
        """Yield each update as it comes. The last one is the finished job."""
        deadline, job = None if timeout is None else time.monotonic() + timeout, self._job
        with self._feed as feed:
            if self._logs:
                yield from self._logs.so_far(pods_of(self._connection, job), feed.stop)
            if self._logs or self._details:
                feed.add(self._pods(feed.stop))
            history, job = self._history() if self._details and not job.status.finished else ([], job)
            yield from history
            if not job.status.finished:
                yield job
                feed.add(self._jobs(feed.stop, str(job.version) if self._details else ""))
                feed.add(self._events(feed.stop, history) if self._details else ())
            while not job.status.finished:
                update = feed.get(None if deadline is None else max(0, deadline - time.monotonic()))
                if update is None:
                    raise TimeoutError(f"{job.name} is still {job.status.phase} after {timeout:g} s")
                if isinstance(update, Job):
                    job = update
                if not job.status.finished:
                    yield from self._noted(update)
            yield from self._final_logs()
        yield job

    def _history(self) -> tuple[list[Event], Job]:
        """Return the Events so far and the job that they led to, so that the past is yielded before the present.

        They take two requests, and fit each other if the job was the same before and after the Events were read.
        """
        events: list[Event] = []
        job = self._job
        with contextlib.suppress(Refused, Unreachable):  # the watches deal with both
            for _ in range(MAX_HISTORY_READS):
                events, before = events_of(self._connection, job), job
                now = parse_job(self._connection.request("GET", path_of(names.PLURAL, job.namespace, job.name)))
                job = now if now.uid == job.uid else job
                if job.version == before.version:
                    break
        return events, job

    def _final_logs(self) -> Iterator[Update]:
        """Yield what the finished job's pods still write."""
        for pod in pods_of(self._connection, self._job) if self._logs else ():
            yield from self._noted(pod)
        while any(self._reading.values()) or self._starting - self._reading.keys():
            try:
                update = self._feed.get(FINAL_LOG_SECONDS)
            except NotFound:  # the job's TTL has run out
                continue
            if update is None:
                return
            if not isinstance(update, Job):
                yield from self._noted(update)

    def _noted(self, update: Update | _LogEnded) -> Iterator[Update]:
        if isinstance(update, _LogEnded):
            self._reading[update.pod] = False
            return
        if isinstance(update, Pod) and self._logs and self._logs.covers(update):
            self._open(self._logs, update)
        yield update

    def _open(self, logs: Logs, pod: Pod) -> None:
        self._starting.discard(pod.name)
        if pod.started and pod.name not in self._reading:
            self._reading[pod.name] = True
            self._feed.add(self._log(logs, pod))
        elif pod.host and not (pod.started or pod.ended or pod.gone):
            self._starting.add(pod.name)

    def _log(self, logs: Logs, pod: Pod) -> Iterator[LogLine | _LogEnded]:
        yield from logs.follow(pod, self._feed.stop)
        yield _LogEnded(pod.name)

    def _jobs(self, stop: Stop, version: str) -> Iterator[Job]:
        job = self._job
        path, selector = path_of(names.PLURAL, job.namespace), f"metadata.name={job.name}"
        for body, gone in watch(self._connection, path, stop, [job.uid], version, fieldSelector=selector):
            if gone:
                raise NotFound(f"the job {job.name} has been deleted")
            yield parse_job(body)

    def _pods(self, stop: Stop) -> Iterator[Pod]:
        path, selector = path_of("pods", self._job.namespace), f"{names.JOB_LABEL}={self._job.name}"
        for body, gone in watch(self._connection, path, stop, labelSelector=selector):
            if belongs(body, self._job):
                yield Pod.parse(body, gone)

    def _events(self, stop: Stop, told: list[Event]) -> Iterator[Event]:
        path, selector = path_of("events", self._job.namespace), f"involvedObject.uid={self._job.uid}"
        known = set(told)
        try:
            for body, gone in watch(self._connection, path, stop, fieldSelector=selector):
                if not gone and (event := Event.parse(body)) not in known:
                    yield event
        except Refused:  # Events are optional: the status has the same facts
            return
