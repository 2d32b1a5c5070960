"""The sink that spools the pod's output and metrics in history's format, which docs/store-format.md describes."""

from __future__ import annotations

import contextlib
import pathlib
import threading
import time

from trainyard_agent.logs.pod_log import AGENT_PREFIX
from trainyard_agent.logs.sinks import STDOUT, Output, Sink
from trainyard_agent.store.spool import ENDED, Spool

METRICS = 3
"""The stream of an Output that holds lines of metrics."""


class HistorySink(Sink):
    lossless = True

    def __init__(self, folder: str) -> None:
        self._folder, self._placed = folder, threading.Event()
        self._attempt = self._lost = 0
        self.dropping = False
        """Whether the last lines were lost."""
        super().__init__()

    def place(self, attempt: int, member: int, pod: str) -> None:
        """Say whose output this is, as the first order does. Until then, the output waits in the queue."""
        if not self._placed.is_set():
            self._attempt = attempt
            self._log, self._metrics = (Spool(self._folder, kind, member, pod) for kind in ("log", "metrics"))
            self._placed.set()

    def flush(self, seconds: float) -> bool:
        return self._placed.is_set() and super().flush(seconds)

    def end(self) -> None:
        """Tell the uploader that the pod's output is complete, unless its last lines have not reached the spool."""
        if self.flush(0) and not self._lost:
            with contextlib.suppress(OSError):  # the disk is full
                pathlib.Path(self._folder, ENDED).touch()

    def write(self, output: Output) -> None:
        self._placed.wait()
        self._attempt = output.begins_attempt or self._attempt
        if output.stream == METRICS:
            self.dropping = not self._metrics.append(self._attempt, output.data)
            return
        gap = AGENT_PREFIX + b"%d lines are missing here, since the store was away or too slow\n" % self._lost
        lines = (_records(Output(gap)) if self._lost else b"") + _records(output)
        self.dropping = not self._log.append(self._attempt, lines)
        self._lost = self._lost + len(output.data.splitlines()) if self.dropping else 0

    def write_gap(self, lines: int) -> None:
        self._lost += lines


def _records(output: Output) -> bytes:
    """Return a record for each line. P marks one that had no line feed, as a progress bar has none."""
    rank = b"-" if output.rank is None else b"%d" % output.rank
    head = b"%.6f %s %s " % (time.time(), rank, b"out" if output.stream == STDOUT else b"err")
    whole, feed, rest = output.data.rpartition(b"\n")
    records = head + b"F " + whole.replace(b"\n", b"\n" + head + b"F ") + feed if feed else b""
    return records + head + b"P " + rest + b"\n" if rest else records
