"""Starts and watches pip, which installs the job's requirements in each pod, before any of the user's code."""

from __future__ import annotations

from typing import Any

from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.background_process import BackgroundProcess
from trainyard_agent.supervisor.launch import Launch


class Requirements:
    def __init__(self, launch: Launch, redactor: Redactor) -> None:
        self.done = not launch.packages
        self.failure: dict[str, Any] | None = None
        self._process: BackgroundProcess | None = None
        if launch.packages:
            self._process = BackgroundProcess(
                "trainyard_agent.supervisor.pod_setup.run_pip", launch.shared_environment(), redactor
            )
            self._process.send({"folder": launch.packages, "requirements": launch.pip})

    def notice(self, ended: dict[int, int]) -> None:
        if self._process and self._process.pid in ended:
            code = ended[self._process.pid]
            self.done, self.failure = not code, self._process.failure(code, "pip") if code else None
            self._process = None
