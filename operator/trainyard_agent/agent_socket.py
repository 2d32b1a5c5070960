"""How a background process, such as pip's or a Ray node's, talks to the agent that started it."""

from __future__ import annotations

import json
import os
import socket
from typing import Any


class AgentSocket:
    """The process's end of the socket on descriptor 3. Each message is one line of JSON."""

    def __init__(self) -> None:
        os.set_inheritable(3, False)
        self._file = socket.socket(fileno=3).makefile("rwb")

    def receive(self) -> Any:
        return json.loads(self._file.readline())

    def send(self, message: object) -> None:
        self._file.write(json.dumps(message).encode() + b"\n")
        self._file.flush()

    def fail(self, reason: str, message: str, retry: bool = False, **more: object) -> int:
        """Send the cause of this process's failure, and return the code to exit with."""
        self.send({"reason": reason, "message": message, "retry": retry, **more})
        return 1
