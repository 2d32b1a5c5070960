"""Reading one pod's log, across broken streams and rotation."""

import contextlib
import itertools
import threading
from collections.abc import Generator, Iterator

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.client.apiserver import connection
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.errors import NotFound, Refused, Silent, TrainyardError, Unreachable
from trainyard.client.feed import Stop
from trainyard.client.logs import beginning
from trainyard.client.logs.cursor import Cursor
from trainyard.client.logs.gaps import Continuity, Gap
from trainyard.client.records import LogLine, Pod

PAUSE_SECONDS = 0.5
DENIED = (401, 403)
LOOK_SECONDS = 3
"""How often a busy reader asks where the newest file begins. The kubelet rotates a log at most every 10 s."""
BUSY_BYTES = 2**18


class PodLog:
    """Reads one pod's log, and remembers how far. Where lines are missing, it yields a LogLine that says so."""

    def __init__(self, link: Connection, job: Job, pod: Pod, tail: int | None) -> None:
        self._connection, self._job, self._pod, self._tail = link, job, pod, tail
        self._cursor, self._continuity = Cursor(), Continuity()
        self._start_checked = tail is not None
        self._received, self._waiting = 0, False

    def so_far(self, stop: Stop) -> Iterator[LogLine]:
        """Yield the lines that are there now, or the last `tail` of them."""
        if self._tail is None:
            yield from self._check_start(stop)
            yield from self._read(stop)
            return
        lines = list(self._read(stop, tailLines=str(self._tail)))
        if sum(len(line.data) // 2**14 + line.data.endswith(b"\n") for line in lines) < self._tail:  # in stored pieces
            yield from self._noted(self._gap_at_start(stop)[0])
        yield from lines

    def follow(self, stop: Stop) -> Iterator[LogLine]:
        """Yield the further lines until the pod ends."""
        done = Stop()
        threading.Thread(target=self._look_for_new_files, args=(done,), daemon=True).start()
        try:
            while not stop.is_set() and (yield from self._follow_once(stop)):
                stop.wait(PAUSE_SECONDS)
            yield from self._noted(self._continuity.gap_at_end(place_lost=False))
        finally:
            done.set()

    def _follow_once(self, stop: Stop) -> Generator[LogLine, None, bool]:
        """Read one stream, and return whether another is needed. The last is opened after the pod has ended."""
        query = {"tailLines": "0"} if self._tail == 0 else {}
        try:
            self._pod = Pod.parse(self._connection.request("GET", self._path()))
            yield from self._check_start(stop)
            if self._pod.ended:
                yield from self._read(stop, **query)
                return False
            yield from self._read(stop, follow="true", **query)
            self._continuity.stream_drained()
        except NotFound:
            return False
        except Silent:
            yield from self._noted(self._settle(stop))
            self._continuity.stream_fell_silent(connection.SILENCE_SECONDS)
        except Unreachable:
            self._continuity.stream_broke()
        except Refused as error:
            if error.code in DENIED:
                raise
            return not self._pod.ended
        return True

    def _read(self, stop: Stop, **query: str) -> Iterator[LogLine]:
        cursor, continuity = self._cursor, self._continuity
        if cursor.since:
            query = {key: value for key, value in query.items() if key != "tailLines"} | {"sinceTime": cursor.since}
        for time, data in cursor.read(self._counted(self._stream(stop, **query)), last=self._pod.ended):
            if not continuity.repeats(time):
                if gap := continuity.gap_before(time, len(data), cursor.place_lost):
                    yield from self._noted(gap)
                yield LogLine(data, self._pod.name, self._pod.node_rank, time)
        yield from self._noted(self._settle(stop))

    def _settle(self, stop: Stop) -> Gap | None:
        """Return the gap, if a stream has run dry without the last line that was read, and the file lacks it too."""
        if self._cursor.place_lost:
            with contextlib.suppress(TrainyardError):
                start = self._file_start(stop)
                if not stop.is_set() and (start is None or start > self._continuity.newest):
                    self._cursor.give_up_place()
                    return self._continuity.gap_at_end(place_lost=True)
        return None

    def _check_start(self, stop: Stop) -> Iterator[LogLine]:
        if not self._start_checked:
            gap, first = self._gap_at_start(stop)
            self._start_checked = True
            if first:  # the log may be rotated before it is opened again
                self._continuity.file_starts_at(first)
            yield from self._noted(gap)

    def _gap_at_start(self, stop: Stop) -> tuple[Gap | None, float | None]:
        """Return the gap before the first line that the kubelet serves, and that line's time."""
        if not self._job.spec.has_agent:
            return None, None
        with contextlib.closing(self._stream(stop)) as chunks:
            head = Cursor().read(chunks, last=True)
            first = list(itertools.islice(head, 1))
            lost = beginning.is_lost(itertools.chain(first, head), beginning.has_run(self._job, self._pod))
        time = first[0][0] if first else None
        return Gap(None, time) if lost and not stop.is_set() else None, time

    def _look_for_new_files(self, done: Stop) -> None:
        """Report where each file begins while the reader may be behind. A quiet log costs no request."""
        counted = 0
        while not done.wait(LOOK_SECONDS):
            keeps_up = self._waiting and self._received - counted < BUSY_BYTES
            if keeps_up or (self._tail == 0 and not self._cursor.since):
                continue
            counted = self._received
            with contextlib.suppress(TrainyardError):
                if start := self._file_start(done):
                    self._continuity.file_starts_at(start)

    def _file_start(self, stop: Stop) -> float | None:
        """Return the time of the first line that the kubelet serves now, or None if its file is empty."""
        return next((time for time, _ in Cursor().read(self._stream(stop, limitBytes="64"), last=True)), None)

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            self._waiting = True
            for chunk in chunks:
                self._received, self._waiting = self._received + len(chunk), False
                yield chunk
                self._waiting = True
        finally:
            self._waiting = False

    def _stream(self, stop: Stop, **query: str) -> Generator[bytes, None, None]:
        return self._connection.stream(self._path("log"), stop, container=names.CONTAINER, timestamps="true", **query)

    def _path(self, *rest: str) -> str:
        return path_of("pods", self._job.namespace, self._pod.name, *rest)

    def _noted(self, gap: Gap | None) -> Iterator[LogLine]:
        if gap:
            data = f"[trainyard] {gap.describe(self._pod.name)}\n".encode()
            yield LogLine(data, self._pod.name, self._pod.node_rank, gap.after or 0, gap=True)
