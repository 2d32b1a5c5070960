"""Keeps the latest output of a call, for a client that may be slow or away."""

from __future__ import annotations

import collections
import itertools
import threading
from typing import Any

from trainyard_agent.logs.sinks import STDERR, Output, Sink

KEPT_BYTES = 8 << 20
ANSWER_BYTES = 1 << 20
ENTRY_BYTES = 128


class CallOutput(Sink):
    """Numbers each piece of output, so that a client can go on where it stopped."""

    lossless = True  # `write` waits for nothing but the lock

    def __init__(self, changed: threading.Condition) -> None:
        self._news = changed
        self._pieces: collections.deque[Output] = collections.deque()
        self._kept = self.end = self._first = 0
        super().__init__()

    def begin_call(self) -> None:
        """Drop the last call's output. The caller holds the lock, as it does for `since`."""
        self._pieces.clear()
        self._kept = self.end = self._first = 0

    def write(self, output: Output) -> None:
        with self._news:
            self._pieces.append(output)
            self._kept, self.end = self._kept + len(output.data) + ENTRY_BYTES, self.end + 1
            while self._kept > KEPT_BYTES:
                self._kept, self._first = self._kept - len(self._pieces.popleft().data) - ENTRY_BYTES, self._first + 1
            self._news.notify_all()

    def write_gap(self, lines: int) -> None:
        """Only the agent's own messages can be dropped, and this sink gets none."""

    def since(self, cursor: int) -> tuple[list[list[Any]], int]:
        """Return the rank, stream and text of the pieces from a number on, and the number to go on from."""
        gap = [None, STDERR, "[trainyard] Output is missing here. trainyard logs has all of it\n"]
        found, size = [gap] * (cursor < self._first), 0
        cursor = max(cursor, self._first)
        for piece in itertools.islice(self._pieces, cursor - self._first, None):
            found.append([piece.rank, piece.stream, piece.data.decode(errors="surrogateescape")])
            cursor, size = cursor + 1, size + len(piece.data)
            if size > ANSWER_BYTES:
                break
        return found, cursor
