"""Runs one of the agent's own modules in a process that belongs to no attempt: pip, the GPU check or a Ray node."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import sys
from typing import Any

from trainyard_agent import processes
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.faults import diagnosis

DRAIN_SECONDS = 0.25


class BackgroundProcess:
    """The agent's handle on such a process. The two exchange lines of JSON, and the other end is an `AgentSocket`."""

    def __init__(
        self, module: str, environment: dict[str, str], redactor: Redactor, python: str = sys.executable
    ) -> None:
        self._redactor, self._log = redactor, relay.Relay(redactor, relay.pod_sinks())
        self.socket, theirs = socket.socketpair()
        with theirs:
            words = processes.own_module(module, python=python)
            self.pid = processes.spawn(words, environment, self._log.pipe, self._log.pipe, theirs.fileno())
        os.close(self._log.pipe)
        self._lines = self.socket.makefile("rb", buffering=0)
        self._received: list[Any] = []

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # the process has died, and `failure` will say why
            self.socket.sendall(json.dumps(message).encode() + b"\n")

    def has_sent(self, word: str) -> bool:
        self._receive()
        return word in self._received

    def _receive(self) -> None:
        with contextlib.suppress(OSError):
            while select.select([self.socket], [], [], 0)[0] and (line := self._lines.readline()).endswith(b"\n"):
                self._received.append(json.loads(line))

    def named_cause(self) -> dict[str, Any] | None:
        """Return the cause of failure that the process has sent, if any, as a JobError's fields."""
        self._receive()
        named = next((message for message in self._received if isinstance(message, dict)), None)
        return named and dict(named, message=self._redactor.text(named["message"]))

    def failure(self, code: int, doing: str) -> dict[str, Any]:
        """Log why the process exited, and return that as a report's failure. `doing` names the process."""
        self._log.join(DRAIN_SECONDS)
        if named := self.named_cause():
            code, doing = named.get("code", code), named.get("process", doing)
        found = diagnosis.diagnose(
            code, self._log.tail.decode(errors="replace"), processes.oom_kills() > 0, named if code > 0 else None
        )
        summary = f"cannot go on: {doing} {found['summary']}"[:512]
        drained = found["reason"] == "ScaledDown"
        relay.say("The autoscaler removes this idle worker" if drained else f"This pod {summary}")
        return dict(found, summary=summary)

    def kill(self) -> None:
        """Kill the process and its descendants."""
        for pid in [self.pid, *processes.descendants(of=self.pid)]:
            processes.send(pid, signal.SIGKILL)
        self._lines.close()
        self.socket.close()
