"""Collects how long this pod's ranks have lately waited for their peers, for the operator and for trainyard top."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

from trainyard_agent import processes
from trainyard_agent.in_rank import status_file, time_use
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.progress.status_fields import is_count

SECONDS = 60
LEVELS, UNKNOWN = "abcdefghijklmnopqrstuvwxyz", "-"
"""A report has one letter for each second, from a for no waiting to z for nothing else."""
MAX_PLACE = 80
MAX_RANKS = 256


def _letter(share: object) -> str:
    return LEVELS[round(min(share, 1) * (len(LEVELS) - 1))] if isinstance(share, float) and share >= 0 else UNKNOWN


def percent(letters: str) -> int | None:
    known = [LEVELS.index(letter) for letter in letters if letter != UNKNOWN]
    return round(100 * sum(known) / len(known) / (len(LEVELS) - 1)) if known else None


class Waiting:
    def __init__(self, folder: str, redactor: Redactor) -> None:
        self._folder, self._redactor = folder, redactor
        self._step: int | None = None
        self._stepped_in: set[int] = set()
        self._read_at = 0
        self.for_report: dict[str, Any] | None = None

    def follow(self, step: int | None) -> None:
        """Note in which seconds the step moves, and read the ranks' samples now and then. Call this in every pass."""
        now = int(time.time())
        if step != self._step:
            self._step = step
            self._stepped_in.add(now)
        if abs(now - self._read_at) < time_use.WRITE_SECONDS:
            return
        self._read_at, ranks = now, []
        seconds = range(now - time_use.WRITE_SECONDS - 1 - SECONDS, now - time_use.WRITE_SECONDS - 1)
        self._stepped_in = {at for at in self._stepped_in if at >= seconds.start}
        with contextlib.suppress(OSError):
            names = [name for name in os.listdir(self._folder) if name.endswith(time_use.SUFFIX)]
            ranks = list(filter(None, (self._rank(name, seconds) for name in names)))[:MAX_RANKS]
        stepped = "".join("01"[at in self._stepped_in] for at in seconds)
        self.for_report = {"until": seconds.stop, "stepped": stepped, "ranks": ranks} if ranks else None

    def _rank(self, name: str, seconds: range) -> dict[str, Any] | None:
        """Return one rank's part of the report, or None if its process is gone or its file makes no sense."""
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
            found = status_file.read(os.path.join(self._folder, name)) or {}
            shares = dict(enumerate(found["waiting"], start=found["until"] - len(found["waiting"])))
            lines = list(found["lines"].items())[: time_use.LINES]
            if is_count(found["rank"]) and processes.stat(int(name.removesuffix(time_use.SUFFIX))):
                return {
                    "rank": found["rank"],
                    "waiting": "".join(_letter(shares.get(at)) for at in seconds),
                    "lines": {self._redactor.text(k)[:MAX_PLACE]: min(max(round(100 * v), 0), 100) for k, v in lines},
                }
        return None
