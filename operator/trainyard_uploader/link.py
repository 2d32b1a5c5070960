"""The uploader's end of the agent's socket: it gets the task, tells the state, and has the pod's files opened."""

import json
import re
import socket
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from trainyard_agent import messages
from trainyard_agent.store.server import SOCKET

RETRY_SECONDS = 0.05


class Task(NamedTuple):
    """The store's part of the operator's order, which protocol/orders.py describes, and what the agent adds."""

    attempt: int = 0
    writers: str = "none"
    """The attempt's processes in this pod. trainyard_agent/store/writers.py has the values."""
    member: int = 0
    node: int | None = None
    keeps_files: bool = False
    stored: int = 0
    asked: int = 0
    final: bool = False
    agreed: int = 0
    closed: bool = False
    record: dict[str, Any] | None = None

    @property
    def node_rank(self) -> int:
        return self.member if self.node is None else self.node


class AgentGone(Exception):
    """The agent has not started yet, or has ended."""


class FileTrouble(Exception):
    """The agent could not read or write one of the pod's files."""

    def __init__(self, message: str, missing: bool) -> None:
        super().__init__(message)
        self.missing = missing


class Link:
    def __init__(self, exchange: Path) -> None:
        self._folder = str(exchange)
        self._own, self._changed, self._telling = threading.local(), threading.Condition(), threading.Lock()
        self._state: dict[str, Any] = {}
        self._told: dict[str, Any] | None = None
        self.task, self.ended = Task(), False

    def listen(self) -> None:
        """Keep `task` up to date, for ever."""
        known = None
        while True:
            try:
                self.tell()
                known = self.call("task", known=known)
            except AgentGone:
                time.sleep(RETRY_SECONDS)
                continue
            fields = {re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name): known[name] for name in known}
            with self._changed:
                self.task = Task(**{name: fields[name] for name in fields.keys() & Task._fields})
                self._changed.notify_all()

    def wait(self, seen: Task, seconds: float | None = None) -> None:
        """Wait until the task is another than this one, the uploader is to end, or the time is over."""
        with self._changed:
            self._changed.wait_for(lambda: self.task != seen or self.ended, seconds)

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def tell(self, **changes: object) -> None:
        """Change fields of the state that the agent reports. They are those of StoreReport in protocol/reports.py."""
        with self._telling:
            self._state = self._state | changes
            if self._state != self._told:
                self.call("tell", state=self._state)
                self._told = self._state

    def call(self, name: str, **arguments: object) -> Any:
        return self._exchange(name, arguments)[0]

    def open(self, name: str, **arguments: object) -> int:
        """Make a call whose answer is a file descriptor."""
        return self._exchange(name, arguments)[1][0]

    def _exchange(self, name: str, arguments: dict[str, object]) -> tuple[Any, list[int]]:
        try:
            if not getattr(self._own, "socket", None):
                self._own.socket = _Connection(socket.AF_UNIX)
                with messages.address(self._folder, SOCKET) as address:
                    self._own.socket.connect(address)
            self._own.socket.sendall(json.dumps([name, arguments]).encode() + b"\n")
            descriptors = socket.recv_fds(self._own.socket, 1, 1)[1]
            with self._own.socket.makefile("rb") as lines:
                answer = json.loads(lines.readline())
        except (OSError, ValueError) as error:
            self._own.socket = None
            raise AgentGone from error
        if "error" in answer:
            raise FileTrouble(answer["error"], answer["missing"])
        return answer["result"], descriptors


class _Connection(socket.socket):
    """A socket that is closed when its thread ends."""

    def __del__(self) -> None:
        self.close()
