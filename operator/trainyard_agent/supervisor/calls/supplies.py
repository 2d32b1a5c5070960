"""What clients have given a warm cluster's pod to work with: code and packages."""

from __future__ import annotations

import threading
import time

from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.messages import Message
from trainyard_agent.supervisor.calls.code import Code
from trainyard_agent.supervisor.control_socket import Body
from trainyard_agent.supervisor.launch import Launch
from trainyard_agent.supervisor.pod_setup.requirements import Requirements
from trainyard_agent.supervisor.start_rank import RankStarter

AWAITED_SECONDS = 20
"""How long a Ray node that replaces a lost one waits for a client to supply it."""


class Supplies:
    """A client's thread calls `update`, and the main loop calls the rest."""

    def __init__(self, launch: Launch, starter: RankStarter, redactor: Redactor) -> None:
        self._launch, self._starter, self._redactor = launch, starter, redactor
        self.code = Code(launch.spool or "")
        self.requirements: str | None = None
        """The client's digest of what pip has last installed."""
        self._updating, self._code_changed = threading.Lock(), False
        self._awaited_until = time.monotonic() + AWAITED_SECONDS
        self._pip: tuple[Requirements, str] | None = None

    @property
    def awaited(self) -> bool:
        return time.monotonic() < self._awaited_until

    def update(self, request: Message, body: Body) -> None:
        with self._updating:
            self.code.update(request, body)
        self._code_changed = True
        if request["isAll"]:
            self._awaited_until = 0

    def install(self, request: Message) -> None:
        """Start pip, unless it runs."""
        launch = self._launch._replace(pip=tuple(request["lines"]))
        self._pip = self._pip or (Requirements(launch, self._redactor), request["requirements"])

    def notice(self, ended: dict[int, int]) -> Message | None:
        """Keep the warm parent as new as the supplies. Return pip's outcome if it has just ended."""
        if self._code_changed:
            self._code_changed = False
            self._starter.refresh(packages=False)
        if not self._pip:
            return None
        pip, digest = self._pip
        pip.notice(ended)
        if not (pip.done or pip.failure):
            return None
        self._starter.refresh(packages=True)
        self._pip, self.requirements, self._awaited_until = None, digest if pip.done else None, 0
        if pip.failure:
            return {"state": "raised", "line": "", "traceback": pip.failure["message"] or pip.failure["summary"]}
        return {"state": "returned"}
