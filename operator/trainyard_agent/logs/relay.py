"""Hands the output of the pod's processes, and the agent's own messages, to the sinks."""

from __future__ import annotations

import functools
import os
import select
import threading
from collections.abc import Sequence

from trainyard_agent.logs.pod_log import AGENT_PREFIX, PodLog
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.logs.sinks import STDERR, Output, Sink

CHUNK = 64 * 1024
PIPE_BYTES = 16 * os.sysconf("SC_PAGE_SIZE")
TAIL = 32 * 1024


@functools.cache
def pod_sinks() -> list[Sink]:
    """Return the sinks that get all of the pod's output. The agent adds any others before it starts a process."""
    return [PodLog()]


def say(message: str, begins_attempt: int = 0) -> None:
    """Log a message of the agent's own. This never waits."""
    lines = (message.encode(errors="replace") + b"\n").splitlines(keepends=True)
    post(Output(b"".join(AGENT_PREFIX + line for line in lines), begins_attempt=begins_attempt))


def post(output: Output) -> None:
    """Log output that the agent has made itself. This never waits."""
    for sink in pod_sinks():
        sink.put(output)


def flush(seconds: float) -> None:
    """Give each of the pod's sinks this long to write what it has queued."""
    for sink in pod_sinks():
        sink.flush(seconds)


class Relay(threading.Thread):
    """Reads one pipe to its end, redacts what comes, and hands it to the sinks in whole lines.

    It is a thread, so that a slow log holds up the process that writes, and not the agent.
    """

    def __init__(
        self, redactor: Redactor, sinks: Sequence[Sink], rank: int | None = None, stream: int = STDERR
    ) -> None:
        super().__init__(daemon=True)
        self._redactor, self._rank, self._stream = redactor, rank, stream
        self._sinks = sorted(sinks, key=lambda sink: sink.lossless)  # those that never wait come first
        self._source, self.pipe = os.pipe()
        """The end to write to. The caller closes it."""
        self.tail = b""
        """The latest output, in which the cause of a failure is sought."""
        self._pending, self._open = b"", True
        self._reading = threading.Lock()
        os.set_blocking(self._source, False)
        self.start()

    def run(self) -> None:
        readable = select.poll()
        readable.register(self._source, select.POLLIN)
        while self._open and readable.poll():
            with self._reading:
                self._read(CHUNK)
        with self._reading:
            self._end_line()
            os.close(self._source)

    def catch_up(self) -> None:
        """Hand all that has been written so far to the sinks, and end its last line."""
        with self._reading:
            self._read(PIPE_BYTES)
            self._end_line()

    def _read(self, limit: int) -> None:
        try:
            data = os.read(self._source, limit) if self._open else b""
        except BlockingIOError:
            return
        pending, self._open = self._redactor.data(self._pending + data), bool(data)
        cut = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
        if len(pending) - cut >= CHUNK + self._redactor.longest:  # what is kept back may be the start of a secret
            cut = len(pending) - self._redactor.longest
        self._pass_on(pending[:cut])
        self._pending = pending[cut:]

    def _end_line(self) -> None:
        self._pass_on(self._pending and self._pending + b"\n")
        self._pending = b""

    def _pass_on(self, data: bytes) -> None:
        if data:
            self.tail = (self.tail + data)[-TAIL:]
            for sink in self._sinks:
                sink.put(Output(data, self._stream, self._rank, self))
