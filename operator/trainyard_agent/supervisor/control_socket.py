"""Serves the Unix socket through which clients, and the ranks of a warm cluster, reach the agent.

Only someone with the right to exec into the pod can connect. The agent passes pickles on as bytes, and never loads one.
"""

from __future__ import annotations

import contextlib
import os
import platform
import shutil
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from typing import IO, Any

from trainyard_agent import messages
from trainyard_agent.logs import relay
from trainyard_agent.messages import Message

MAX_ERROR = 1000


class Body:
    """The bytes that follow a request."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self.left = file, size

    def copy(self, write: Callable[[bytes], object], size: int) -> None:
        """Pass the next `size` bytes on, a piece at a time."""
        while size:
            if not (data := self._file.read(min(size, self.left, messages.CHUNK))):
                raise EOFError
            size, self.left = size - len(data), self.left - len(data)
            write(data)


Operation = Callable[[Message, Body], Message]
"""Returns the answer. Open files under its key `attached` are sent after it, and closed."""


def serve(operations: Mapping[str, Operation]) -> None:
    """Start to answer, and leave a link to this Python beside the socket: a client's exec may have another PATH."""
    folder = os.environ["TRAINYARD_RUN"]
    try:
        listener = messages.listen(folder)
        with contextlib.suppress(FileExistsError):
            os.symlink(os.path.realpath(getattr(sys, "_base_executable", sys.executable)), f"{folder}/python")
    except OSError as error:
        relay.say(f"trainyard shell, stacks and debug cannot reach this pod: {error}")
        return
    threading.Thread(target=_accept, args=(listener, {"hello": _hello, **operations}), daemon=True).start()


def _hello(*_: object) -> Message:
    return {"protocol": messages.PROTOCOL, "python": platform.python_version()}


def _accept(listener: socket.socket, operations: Mapping[str, Operation]) -> None:
    while True:
        threading.Thread(target=_converse, args=(listener.accept()[0], operations), daemon=True).start()


def _converse(connection: socket.socket, operations: Mapping[str, Operation]) -> None:
    file: Any = connection.makefile("rwb", buffering=1 << 16)
    with contextlib.suppress(EOFError, OSError, ValueError), connection, file:
        while True:
            try:
                request = messages.read(file)
            except ValueError as error:  # nothing says where the next request begins
                messages.write(file, {"error": str(error), "size": 0})
                return
            body = Body(file, request["size"])
            answer = _answer(operations, request, body)
            body.copy(len, body.left)
            with contextlib.ExitStack() as stack:
                attached = list(map(stack.enter_context, answer.pop("attached", ())))
                messages.write(file, dict(answer, size=sum(os.fstat(part.fileno()).st_size for part in attached)))
                for part in attached:
                    shutil.copyfileobj(part, file, messages.CHUNK)
            file.flush()


def _answer(operations: Mapping[str, Operation], request: Message, body: Body) -> Message:
    if not (operation := operations.get(name := str(request.get("operation")))):
        return {"error": f"its agent does not know the operation {name[:100]}"}
    try:
        return operation(request, body)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        return {"error": str(error)[:MAX_ERROR]}
