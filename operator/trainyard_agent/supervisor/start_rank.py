"""Starts a rank, a command or a driver: forked from the warm parent if there is one, and otherwise cold."""

from __future__ import annotations

import os
from typing import Any

from trainyard_agent import processes, spare_memory
from trainyard_agent.in_rank import import_notes, noted_imports, status_file
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.forking import WarmParent
from trainyard_agent.supervisor.launch import Launch, expand
from trainyard_agent.supervisor.learning import Learning

MAX_IMPORTED = 4096
PARENT_BYTES = 1 << 30
"""A warm parent that nobody asked for is started only if the pod has so much memory to spare."""


class RankStarter:
    """Starts the processes, and decides when there is a warm parent and what it imports."""

    def __init__(self, launch: Launch, redactor: Redactor) -> None:
        self._launch, self._redactor = launch, redactor
        self._parent: WarmParent | None = None
        self._environment = launch.parents_environment()
        self._learns = launch.learn_imports
        self._learning: Learning | None = None
        self._others_imports = ""
        """The modules that the job's other pods import, as the last order named them."""
        self.noted: list[dict[str, Any]] = []
        """The imports that the warm parent repeats, in a job without restart.preload."""
        self.imported = ""
        """Those of the noted modules that the warm parent has imported, as far as they fit into a report."""
        self.forked = False
        """Whether the last process was started warm."""
        self.warnings: dict[str, str] = {}
        self.further_arguments: list[str] = []
        """What the present attempt's processes get after the job's own arguments."""
        self.program: Launch | None = None
        """On a warm cluster, the script that a client has submitted for the present attempt."""
        self._inherited: list[dict[str, Any]] = []
        """The notes that the present attempt's processes were forked with."""

    @property
    def parent_pid(self) -> int | None:
        return self._parent.pid if self._parent else None

    @property
    def preparing(self) -> bool:
        """Whether a warm parent is wanted, and is not ready yet."""
        ready = self._parent and self._parent.ready
        return bool(self._launch.preload or self.noted) and not ready and not self.warnings

    @property
    def awaited(self) -> list[int]:
        """The descriptors on which the main loop must wake up."""
        return [self._parent.socket.fileno()] if self._parent and not self._parent.ready else []

    def notice(self, ended: dict[int, int]) -> None:
        if not (parent := self._parent):
            return
        outcome = parent.outcome_of_imports()
        if parent.pid in ended:  # its id may be another process's by now, so it must not be killed
            parent.socket.close()
            self._parent = None
        if isinstance(outcome, list):
            self.imported = (" ".join(outcome) + " ")[:MAX_IMPORTED].rpartition(" ")[0]
        elif isinstance(outcome, int):
            self._follow(self.noted[:outcome])
        elif outcome:
            self._give_up(outcome)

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
        """Start a warm parent with what the job's other pods import, unless this pod notes its own imports."""
        if self._learns and not self._learning and modules != self._others_imports:
            self._others_imports = modules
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
        """Restart the warm parent after a change of the `packages`, or of job code that it may have preloaded."""
        tops = (module.partition(".")[0] for module in self._launch.preload)
        if packages or any(os.path.exists(top) or os.path.exists(f"{top}.py") for top in tops):
            self._end_parent()
            self.warnings = {}
            self.prepare()

    def prepare(self) -> None:
        """Start the warm parent if one is wanted and missing, as after a kill. Call this between attempts."""
        if self.preparing and not self._parent:
            self._parent = WarmParent(self._launch, self._environment, self.noted, self._redactor)

    def start(self, environment: dict[str, str], out: int, err: int) -> int:
        """Start one process with these descriptors as its output, and return its id."""
        launch = self.program or self._launch
        words = launch.expanded(environment) + [expand(word, environment) for word in self.further_arguments]
        parent = self._parent if self._parent and self._parent.ready and launch.kind != "command" else None
        # A warm cluster's programs change, so its forked ranks too may import something new.
        if self._learns and environment.get("LOCAL_RANK") == "0" and (launch.idle_seconds or not parent):
            self._learning = Learning(environment[status_file.FOLDER_VARIABLE])
            self._inherited = self.noted if parent else []
            environment = {**environment, import_notes.SWITCH_VARIABLE: "1"}
        if not parent:
            self.forked = False
            launcher = [launch.python, "-u", "-m", "trainyard_agent.in_rank.run_program", launch.kind]
            return processes.spawn(words if launch.kind == "command" else launcher + words, environment, out, err)
        if (pid := parent.fork(launch.kind, words, environment, out, err)) is None:
            self._end_parent()
            return self.start(environment, out, err)
        self.forked = True
        if not launch.idle_seconds:
            self._learning = None
        return pid

    def _follow(self, notes: list[dict[str, Any]]) -> None:
        """Replace the warm parent with one that imports what these notes name."""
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
        if self._parent:
            self._parent.kill()
        self._parent = None
