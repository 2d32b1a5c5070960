"""The interface of everything that takes the pod's output: a bounded queue, and a thread that empties it."""

from __future__ import annotations

import abc
import collections
import contextlib
import threading
from typing import NamedTuple

STDOUT, STDERR = 1, 2
MAX_BYTES = 256 * 1024
"""A sink's queue is full of the processes' output at this size."""
ENTRY_BYTES = 128  # about what a queued entry costs beside its data
MAX_MESSAGES = 1024
"""A sink's queue is full of the agent's own messages at this number. They have room even when the output has none."""


class Output(NamedTuple):
    """Redacted lines from one writer. Each ends in a line feed or a carriage return, unless it is very long."""

    data: bytes
    stream: int = STDERR
    rank: int | None = None
    """None for a command, a driver, a background process and the agent."""
    writer: object = None
    """Identifies the pipe that the lines came from. None for a message of the agent's own."""
    begins_attempt: int = 0
    """On the agent's message that an attempt starts, that attempt's number."""


class Sink(abc.ABC):
    """Takes output in order, on a thread of its own, so `write` may block for ever without holding up the agent.

    Output that finds the queue full is dropped, and `write_gap` is called in its place.
    """

    lossless = False
    """Whether a process waits for room in the queue instead. The agent's own messages never wait."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: collections.deque[Output | int] = collections.deque()
        """A number stands for that many dropped lines."""
        self._bytes = self._messages = 0
        self._writing = self._closed = False
        threading.Thread(target=self._run, daemon=True).start()

    @abc.abstractmethod
    def write(self, output: Output) -> None:
        """Store or pass on the output. After an OSError the sink goes on with the next."""

    @abc.abstractmethod
    def write_gap(self, lines: int) -> None:
        """Tell the sink's reader that this many lines are missing here."""

    def release(self) -> None:  # noqa: B027
        """Free what the sink holds. This follows its last write."""

    def put(self, output: Output) -> None:
        with self._changed:
            if self.lossless and output.writer is not None:
                self._changed.wait_for(lambda: self._has_room(output) or self._closed)
            if self._closed:
                return
            if self._has_room(output):
                self._queue.append(output)
                self._count(output, 1)
            elif isinstance(dropped := self._queue[-1], int):
                self._queue[-1] = dropped + len(output.data.splitlines())
            else:
                self._queue.append(len(output.data.splitlines()))
            self._changed.notify_all()

    def flush(self, seconds: float) -> bool:
        """Wait at most this long for the queue to be written, and return whether it was."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue and not self._writing, seconds)

    def close(self) -> None:
        """Take no more output. The thread writes what is queued, calls `release` and ends."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _has_room(self, output: Output) -> bool:
        return self._messages < MAX_MESSAGES if output.writer is None else self._bytes < MAX_BYTES

    def _count(self, output: Output, sign: int) -> None:
        if output.writer is None:
            self._messages += sign
        else:
            self._bytes += sign * (len(output.data) + ENTRY_BYTES)

    def _take(self) -> Output | int | None:
        """Wait for the next entry. Return None when the sink is closed and has none left."""
        with self._changed:
            self._writing = False
            if not self._queue:
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._queue or self._closed)
            if not self._queue:
                return None
            entry, self._writing = self._queue.popleft(), True
            if isinstance(entry, Output):
                self._count(entry, -1)
                self._changed.notify_all()
            return entry

    def _run(self) -> None:
        while (entry := self._take()) is not None:
            with contextlib.suppress(OSError):
                if isinstance(entry, Output):
                    self.write(entry)
                else:
                    self.write_gap(entry)
        self.release()
