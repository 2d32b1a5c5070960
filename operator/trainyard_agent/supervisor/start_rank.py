"""Starts a rank, a command or a driver: forked from the warm parent if there is one, and otherwise cold."""

from __future__ import annotations

import json
import os
import select
import signal
import socket
from typing import Any

from trainyard_agent import processes
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.launch import Launch, expand

FORK_SECONDS = 20


class RankStarter:
    def __init__(self, launch: Launch, redactor: Redactor) -> None:
        self._launch, self._redactor = launch, redactor
        self._socket: socket.socket | None = None
        self._environment = launch.shared_environment()
        self._python = [launch.python, "-u", "-m"]
        self._warm = False
        self.parent: int | None = None
        """The warm parent's process id."""
        self.warnings: dict[str, str] = {}
        self.further_arguments: list[str] = []
        """What the present attempt's processes get after the job's own arguments."""

    @property
    def preparing(self) -> bool:
        return bool(self._launch.preload) and not self._warm and not self.warnings

    @property
    def awaited(self) -> list[int]:
        return [self._socket.fileno()] if self._socket and not self._warm else []

    def notice(self, ended: dict[int, int]) -> None:
        if self.awaited and select.select(self.awaited, [], [], 0)[0]:
            try:
                why = self._read()
            except (OSError, ValueError):
                why = "the process that imports the modules died"
            if why:
                self._give_up(why)
            self._warm = not why
        if self.parent in ended:
            self.parent = None
            self._end_parent()

    def adopt(self, launch: Launch) -> None:
        """Start ranks by this launch from now on. End a warm parent whose modules may have read other variables."""
        environment = launch.shared_environment()
        if environment != self._environment:
            self._end_parent()
        self._launch, self._environment = launch, environment

    def prepare(self) -> None:
        """Start the warm parent if one is wanted and missing, as after a kill. Call this between attempts."""
        if not self.preparing or self._socket:
            return
        launch, log = self._launch, relay.Relay(self._redactor, relay.pod_sinks())
        words = [
            *self._python,
            "trainyard_agent.in_rank.warm_parent",
            launch.kind,
            launch.expanded(self._environment)[0],
        ]
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(FORK_SECONDS)
        with theirs:
            self.parent = processes.spawn(
                [*words, *launch.preload], self._environment, log.pipe, log.pipe, theirs.fileno()
            )
        os.close(log.pipe)

    def start(self, environment: dict[str, str], out: int, err: int) -> int:
        """Start one process with these descriptors as its output, and return its id."""
        words = self._launch.expanded(environment) + [expand(word, environment) for word in self.further_arguments]
        if self._warm and self._socket:
            variables = dict(environment.items() - self._environment.items())
            try:
                socket.send_fds(self._socket, [b"!"], [out, err])
                self._socket.sendall(json.dumps({"words": words, "variables": variables}).encode() + b"\n")
                return int(self._read())
            except (OSError, ValueError):
                self._end_parent()
        launcher = (
            []
            if self._launch.kind == "command"
            else [*self._python, "trainyard_agent.in_rank.run_program", self._launch.kind]
        )
        return processes.spawn([*launcher, *words], environment, out, err)

    def _read(self) -> Any:
        assert self._socket
        with self._socket.makefile("rb") as lines:
            return json.loads(lines.readline())

    def _give_up(self, why: str) -> None:
        message = self._redactor.text(f"Ranks start cold, without restart.preload: {why}"[:512])
        relay.say(message)
        self.warnings = {"ColdStart": message}
        self._end_parent()

    def _end_parent(self) -> None:
        if self.parent:
            processes.send(self.parent, signal.SIGKILL)
        if self._socket:
            self._socket.close()
        self._socket, self.parent, self._warm = None, None, False
