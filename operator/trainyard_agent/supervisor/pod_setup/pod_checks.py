"""Warns if the pod cannot use a part of its image, or its GPUs. No check delays the start."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping

from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.background_process import BackgroundProcess
from trainyard_agent.supervisor.launch import Launch

ENTRYPOINTS = ("/*entrypoint*", "/opt/*entrypoint*", "/usr/local/bin/*entrypoint*", "/opt/*/*entrypoint*")
"""Where images usually keep the script. A pod cannot read its image's configuration."""
UNDER_ROOT = re.compile(r"(^|:)/root(/|:|$)")


def image_warnings(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield a reason and a message for each sign that the image relies on what the operator has overridden."""
    overridden = environment.get("TRAINYARD_OVERRIDDEN", "").split(",")
    names = sorted(name for name, value in environment.items() if UNDER_ROOT.search(value))
    if "user" in overridden and names and not os.access("/root", os.X_OK):
        message = (
            f"{', '.join(names[:4])} lead{'s' * (len(names) == 1)} into /root, which UID {os.getuid()} cannot read."
        )
        yield "ImageUserOverridden", f"{message} Set useImageUser to run as the image's own user, with its own HOME."
    scripts = sorted(path for pattern in ENTRYPOINTS for path in glob.glob(pattern) if os.path.isfile(path))
    if "entrypoint" in overridden and scripts:
        message = f"The image has {scripts[0]}, but a job does not run its image's ENTRYPOINT."
        yield "EntrypointSkipped", f"{message} If the program needs what that sets up, set useImageEntrypoint."


class PodChecks:
    def __init__(self, launch: Launch, redactor: Redactor) -> None:
        self._launch, self._redactor = launch, redactor
        self._gpus = os.environ.get("TRAINYARD_CHECK_GPUS")
        self._process: BackgroundProcess | None = None
        self.warnings: dict[str, str] = {}
        for reason, message in image_warnings(os.environ):
            self._warn(reason, message)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def prepare(self) -> None:
        """Start the check of the GPUs, once. Call when pip has finished, since it may bring another torch."""
        if self._gpus:
            environment = self._launch.shared_environment()
            self._process = BackgroundProcess(
                "trainyard_agent.supervisor.pod_setup.gpu_check", environment, self._redactor, self._launch.python
            )
            self._process.send({"certain": self._gpus == "held"})
            self._gpus = None

    def notice(self, ended: dict[int, int]) -> None:
        if self._process and self._process.pid in ended:
            if named := self._process.named_cause():
                self._warn(named["reason"], named["message"])
            self._process = None

    def _warn(self, reason: str, message: str) -> None:
        self.warnings[reason] = message[:512]
        relay.say(f"Warning: {message}")
