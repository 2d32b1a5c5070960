"""Writes a process's status as marked lines of its output, on an external Ray cluster, where there is no agent.

Ray carries a worker's output into the driver's log, and the submitter takes the lines out again. Each holds what has
changed in the process's status. It is one word with a digit in it, and Ray never drops such a line as a repeat.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import stat
import threading
import time
from typing import Any

SWITCH_VARIABLE = "TRAINYARD_NOTES_IN_LOG"
START, END = "@trainyard-note-1@", "@"
TABLES = ("metrics", "warnings")
"""Fields whose entries change one by one."""
URGENT = frozenset({"checkpoint", "output", "resumed", "failure", "lastError", "raisedAt"})
STDERR = 2
INTERVAL_SECONDS = 1.0
PAUSE_SECONDS = 0.02


def encode(changes: dict[str, Any]) -> bytes:
    body = json.dumps(changes, separators=(",", ":")).replace(" ", r"\u0020").replace(END, r"\u0040")
    return f"{START}{body}{END}\n".encode()


def difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    changes = {name: value for name, value in new.items() if value != old.get(name)}
    for name in changes.keys() & TABLES:
        changes[name] = difference(old.get(name, {}), new[name])
    return changes


class Sender:
    """Writes about one line a second, straight to the descriptor, since libraries replace print and sys.stderr."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # a signal handler may report while its own thread holds the lock
        self._sent: dict[str, Any] = {"metrics": {}, "warnings": {}, "busy": 0}
        self._latest = self._sent
        self._offered_at = self._turn_at = float("-inf")
        self._usual_gap = 0.0
        self._waiting = self._closed = False

    def offer(self, status: dict[str, Any]) -> None:
        with self._lock:
            now = time.monotonic()
            if (gap := now - self._offered_at) < INTERVAL_SECONDS:
                self._usual_gap = max(gap, 0.9 * self._usual_gap)
            self._offered_at = now
            self._latest = dict(status, **{name: dict(status[name]) for name in TABLES})
            changes = self._changes()
            last_step = "step" in changes and changes["step"] == status.get("totalSteps")
            if now >= self._turn_at or self._closed or last_step or URGENT & changes.keys():
                self._send_now()
            if self._latest is not self._sent and not self._waiting:
                threading.Thread(target=self._send_later, name="trainyard-status", daemon=True).start()
                self._waiting = True

    def close(self) -> None:
        """Send what is pending now, because the interpreter is exiting and will not wait for the thread."""
        with self._lock, contextlib.suppress(OSError, ValueError):
            self._closed = True
            self._send_now()

    def _changes(self) -> dict[str, Any]:
        return difference(dict(self._sent, at=None), self._latest)

    def _send_now(self) -> None:
        if self._changes().keys() <= {"at"}:
            self._sent = self._latest
        elif self._has_room(len(encode(self._changes()))):
            os.write(STDERR, self._take())

    def _has_room(self, size: int) -> bool:
        if stat.S_ISREG(os.fstat(STDERR).st_mode):
            return True
        return size <= select.PIPE_BUF and bool(select.select([], [STDERR], [], 0)[1])

    def _take(self) -> bytes:
        changes, self._sent, now = self._changes(), self._latest, time.monotonic()
        self._turn_at = min(max(self._turn_at, now), now + INTERVAL_SECONDS) + INTERVAL_SECONDS
        return encode(changes) if changes.keys() - {"at"} else b""

    def _due_at(self) -> float:
        """Return when to send next. That is early if reports have paused, as Ray kills a worker soon after its work."""
        paused_at = self._offered_at + 2 * self._usual_gap + PAUSE_SECONDS
        return min(self._turn_at, max(paused_at, self._turn_at - INTERVAL_SECONDS))

    def _send_later(self) -> None:
        while True:
            with self._lock:
                if self._latest is self._sent:
                    self._waiting = False
                    return
                wait = self._due_at() - time.monotonic()
                line = self._take() if wait <= 0 else b""
            with contextlib.suppress(OSError):
                while line:
                    line = line[os.write(STDERR, line) :]
            time.sleep(min(max(0, wait), 5 * PAUSE_SECONDS))
