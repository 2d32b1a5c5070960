"""Starts a rank, a command or a driver: forked from the warm parent if there is one, and otherwise cold."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
from typing import Any

from trainyard_agent import processes, spare_memory
from trainyard_agent.in_rank import import_notes, noted_imports, status_file
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.launch import Launch, expand
from trainyard_agent.supervisor.learning import Learning

FORK_SECONDS = 20
MAX_IMPORTED = 4096
PARENT_BYTES = 1 << 30
"""A warm parent that nobody asked for is started only if the pod has so much memory to spare."""


class RankStarter:
    def __init__(self, launch: Launch, redactor: Redactor) -> None:
        self._launch, self._redactor = launch, redactor
        self._socket: socket.socket | None = None
        self._environment = launch.parents_environment()
        self._python = [launch.python, "-u", "-m"]
        self._warm = False
        self._learns = launch.learn_imports
        self._learning: Learning | None = None
        self._told = ""
        self.noted: list[dict[str, Any]] = []
        """The imports that the warm parent repeats, in a job without restart.preload."""
        self.imported = ""
        """Those of the noted modules that the warm parent has imported, as far as they fit into a report."""
        self.forked = False
        """Whether the last process was started warm."""
        self.parent: int | None = None
        """The warm parent's process id."""
        self.warnings: dict[str, str] = {}
        self.further_arguments: list[str] = []
        """What the present attempt's processes get after the job's own arguments."""
        self.program: Launch | None = None
        """On a warm cluster, the script that a client has submitted for the present attempt."""
        self._inherited: list[dict[str, Any]] = []
        """The notes that the present attempt's processes were forked with."""

    @property
    def preparing(self) -> bool:
        return bool(self._launch.preload or self.noted) and not self._warm and not self.warnings

    @property
    def awaited(self) -> list[int]:
        return [self._socket.fileno()] if self._socket and not self._warm else []

    def notice(self, ended: dict[int, int]) -> None:
        if self.awaited and select.select(self.awaited, [], [], 0)[0]:
            try:
                why = self._read()
            except (OSError, ValueError):
                why = "the process that imports the modules died"
            if isinstance(why, list):
                self.imported, why = (" ".join(why) + " ")[:MAX_IMPORTED].rpartition(" ")[0], None
            elif isinstance(why, int):
                self._follow(self.noted[:why])
            elif why:
                self._give_up(why)
            self._warm = why is None
        if self.parent in ended:
            self.parent = None
            self._end_parent()

    def learn(self, has_stepped: bool, over: bool = False) -> None:
        """Start a warm parent beside a cold attempt, once its imports are known. Call this while the ranks run."""
        if not self._learning:
            return
        if (notes := self._learning.lesson(has_stepped, over)) is not None and spare_memory() >= PARENT_BYTES:
            known = {note["module"] for note in self.noted}
            if not self._launch.idle_seconds or any(note["module"] not in known for note in notes):
                self._follow(self._inherited + notes)
        if not self.preparing:
            self._learning.note_settled()

    def learn_from_others(self, modules: str) -> None:
        """Start a warm parent with what the job's other pods import, if no cold attempt has taught this one."""
        if self._learns and not self._learning and modules != self._told:
            self._told = modules
            if len(modules) > len(self.imported) and spare_memory() >= PARENT_BYTES:
                self._follow(noted_imports.proven(modules))

    def stop_learning(self, why: str) -> None:
        """Start ranks cold from now on, unless the job has restart.preload."""
        if self.noted:
            relay.say(f"Ranks start cold from now on, since {why}")
            self._end_parent()
        self._learns, self._learning, self.noted = False, None, []

    def adopt(self, launch: Launch) -> None:
        """Start ranks by this launch from now on. End a warm parent whose modules may have read other variables."""
        environment = launch.parents_environment()
        if environment != self._environment:
            self._end_parent()
        self._launch, self._environment = launch, environment

    def refresh(self, packages: bool) -> None:
        """Import anew whatever a change of the packages, or else of the job's code, may have made stale."""
        tops = (module.partition(".")[0] for module in self._launch.preload)
        if packages or any(os.path.exists(top) or os.path.exists(f"{top}.py") for top in tops):
            self._end_parent()
            self.warnings = {}
            self.prepare()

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
        if self.noted:
            with contextlib.suppress(OSError):  # `notice` sees that the process has died
                self._socket.sendall(json.dumps(self.noted).encode() + b"\n")

    def start(self, environment: dict[str, str], out: int, err: int) -> int:
        """Start one process with these descriptors as its output, and return its id."""
        launch = self.program or self._launch
        words = launch.expanded(environment) + [expand(word, environment) for word in self.further_arguments]
        forks = self._warm and launch.kind != "command"
        # A warm cluster's programs change, so its forked ranks too may import something new.
        if self._learns and environment.get("LOCAL_RANK") == "0" and (launch.idle_seconds or not forks):
            self._learning = Learning(environment[status_file.FOLDER_VARIABLE])
            self._inherited = self.noted if forks else []
            environment = {**environment, import_notes.SWITCH_VARIABLE: "1"}
        if forks and self._socket:
            request = {
                "kind": launch.kind,
                "words": words,
                "variables": dict(environment.items() - self._environment.items()),
            }
            try:
                socket.send_fds(self._socket, [b"!"], [out, err])
                self._socket.sendall(json.dumps(request).encode() + b"\n")
                pid, self.forked = int(self._read()), True
                self._learning = self._learning if launch.idle_seconds else None
                return pid
            except (OSError, ValueError):
                self._end_parent()
                return self.start(environment, out, err)
        self.forked = False
        launcher = (
            [] if launch.kind == "command" else [*self._python, "trainyard_agent.in_rank.run_program", launch.kind]
        )
        return processes.spawn([*launcher, *words], environment, out, err)

    def _read(self) -> Any:
        assert self._socket
        with self._socket.makefile("rb") as lines:
            return json.loads(lines.readline())

    def _follow(self, notes: list[dict[str, Any]]) -> None:
        self._end_parent()
        self.noted = notes
        self.prepare()

    def _give_up(self, why: str) -> None:
        if self.noted:
            self.stop_learning(why)
            return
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
