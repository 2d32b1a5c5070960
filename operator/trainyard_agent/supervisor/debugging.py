"""Answers trainyard shell, stacks and debug on the control socket, in every job."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable

from trainyard_agent import messages
from trainyard_agent.in_rank import status_file
from trainyard_agent.messages import Message
from trainyard_agent.supervisor.attempt import Attempt
from trainyard_agent.supervisor.control_socket import Body, Operation
from trainyard_agent.supervisor.launch import Launch


class Debugging:
    def __init__(self, attempt: Callable[[], Attempt | None], launch: Callable[[], Launch]) -> None:
        """The two functions give the pod's last attempt and its launch, both of which the main thread replaces."""
        self._attempt, self._launch, self._looking = attempt, launch, threading.Lock()
        self.operations: dict[str, Operation] = {
            "environment": self._environment,
            "stacks": self._stacks,
            "breakpoints": self._breakpoints,
            "release": self._release,
        }

    def _environment(self, request: Message, _: Body) -> Message:
        """Give the variables that the rank had last. A pod that has started nothing has those that all ranks share."""
        known = attempt.environments if (attempt := self._attempt()) else {}
        variables = (
            known.get(request["rank"]) or next(iter(known.values()), None) or self._launch().shared_environment()
        )
        # What a user runs in the shell must not report to the job as one of its ranks.
        variables = {name: value for name, value in variables.items() if name != status_file.FOLDER_VARIABLE}
        return {"variables": variables, "folder": os.getcwd()}

    def _stacks(self, *_: object) -> Message:
        with self._looking:
            return {"stacks": attempt.look() if (attempt := self._attempt()) else []}

    def _breakpoints(self, *_: object) -> Message:
        if not (attempt := self._attempt()):
            return {"breakpoints": []}
        return {"breakpoints": attempt.progress.breakpoints, "folder": attempt.folder}

    def _release(self, request: Message, _: Body) -> Message:
        """Let processes go on that wait for a debugger. They do so when one connects and leaves."""
        for pid in request["pids"]:
            with contextlib.suppress(OSError):
                messages.connect(self._breakpoints().get("folder", ""), f"{int(pid)}.debug").close()
        return {}
