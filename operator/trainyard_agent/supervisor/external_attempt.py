"""An attempt on an external Ray cluster. Its process is the submitter, whose death leaves the remote job running."""

from __future__ import annotations

import os
import time
from typing import Any

from trainyard_agent.logs import relay
from trainyard_agent.supervisor.attempt import Attempt

STOP_SECONDS = 20
"""The submitter gets at least this long to stop the remote job."""
HANDOVER_SECONDS = 30
PAUSE_SECONDS = 1


class ExternalAttempt(Attempt):
    _environment: dict[str, str]
    _begun_at = 0.0
    _leaving_since: float | None = None

    def start(self, rank: int | None, environment: dict[str, str]) -> None:
        self._environment, self._begun_at = environment, time.monotonic()
        super().start(rank, environment)

    def for_report(self) -> dict[str, Any]:
        return dict(super().for_report(), pending=not os.path.exists(os.path.join(self.folder, "started")))

    def notice(self, ended: dict[int, int]) -> None:
        process = self.processes[-1]
        killed = ended.get(process.pid, 0) < 0
        by_us = self._cleared or (self._kill_at is not None and time.monotonic() >= self._kill_at)
        if killed and not by_us and time.monotonic() > self._begun_at + PAUSE_SECONDS:
            relay.say("The submitter was killed. A new one attaches to the remote job")
            self.processes.clear()
            self.start(None, self._environment)
        super().notice(ended)

    def withdraw(self, successor: str | None, terminating: bool) -> None:
        """Leave the remote job running if a successor pod is known to exist. Stop it if none comes."""
        if terminating:
            self._leaving_since = self._leaving_since or time.monotonic()
        if successor == "present":
            self._kill_at = time.monotonic()
            self._cleared = self.clear()
        elif successor == "none" or (self._leaving_since and time.monotonic() > self._leaving_since + HANDOVER_SECONDS):
            self.stop(0)

    def stop(self, grace_seconds: float) -> None:
        super().stop(max(grace_seconds, STOP_SECONDS))

    def _ask_to_stop(self) -> None:
        """Ask the submitter to stop by making a file, since a signal could come before it has a handler."""
        with open(os.path.join(self.folder, "stop"), "w"):
            pass
