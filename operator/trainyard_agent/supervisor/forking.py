"""The agent's handle on the warm parent. in_rank/warm_parent.py is that process's own code."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
from typing import Any

from trainyard_agent import processes
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.launch import Launch

FORK_SECONDS = 20


class WarmParent:
    def __init__(
        self, launch: Launch, environment: dict[str, str], notes: list[dict[str, Any]], redactor: Redactor
    ) -> None:
        """Start the process. It imports the launch's preloaded modules, or else the noted ones."""
        self._environment = environment
        self.ready = False
        """Whether the imports are done, and ranks can be forked."""
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(FORK_SECONDS)
        log = relay.Relay(redactor, relay.pod_sinks())
        arguments = [launch.kind, launch.expanded(environment)[0], *launch.preload]
        words = [launch.python, "-u", "-m", "trainyard_agent.in_rank.warm_parent", *arguments]
        with theirs:
            self.pid = processes.spawn(words, environment, log.pipe, log.pipe, theirs.fileno())
        os.close(log.pipe)
        if notes:
            with contextlib.suppress(OSError):  # `outcome_of_imports` will say that the process has died
                self._send(notes)

    def outcome_of_imports(self) -> list[str] | int | str | None:
        """Return how the imports have gone, or None if there is no news.

        A list holds the noted modules that were imported, and means that the parent is now ready. A number is the
        place of a note that must not be followed. A text says why the parent cannot fork.
        """
        if self.ready or not select.select([self.socket], [], [], 0)[0]:
            return None
        try:
            answer: list[str] | int | str | None = self._receive()
        except (OSError, ValueError):
            return "the process that imports the modules died"
        outcome = [] if answer is None else answer
        self.ready = isinstance(outcome, list)
        return outcome

    def fork(self, kind: str, words: list[str], environment: dict[str, str], out: int, err: int) -> int | None:
        """Fork a rank with these descriptors as its output. Return its id, or None if the parent does not answer."""
        variables = dict(environment.items() - self._environment.items())
        try:
            socket.send_fds(self.socket, [b"!"], [out, err])
            self._send({"kind": kind, "words": words, "variables": variables})
            return int(self._receive())
        except (OSError, ValueError):
            return None

    def kill(self) -> None:
        processes.send(self.pid, signal.SIGKILL)
        self.socket.close()

    def _send(self, message: object) -> None:
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def _receive(self) -> Any:
        with self.socket.makefile("rb") as lines:
            return json.loads(lines.readline())
