"""The format of the agent's control socket: a line of JSON, and then as many bytes as its field `size` says.

Each request gets one answer.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
from collections.abc import Iterator
from typing import IO, Any

PROTOCOL = 1
SOCKET = "control"
FOLDER_VARIABLE = "TRAINYARD_AGENT_FOLDER"
"""Tells a warm cluster's ranks where the socket is."""
MAX_HEADER = 64 << 20
CHUNK = 1 << 20

Message = dict[str, Any]


def write(file: IO[bytes], message: Message) -> None:
    file.write(json.dumps(message).encode() + b"\n")


def read(file: IO[bytes]) -> Message:
    """Return the next header. Raise EOFError if the connection has ended, and ValueError if the header is damaged."""
    if not (line := file.readline(MAX_HEADER)).endswith(b"\n"):
        if len(line) == MAX_HEADER:
            raise ValueError(f"a message's header is longer than {MAX_HEADER} bytes")
        raise EOFError("the connection ended")
    with contextlib.suppress(ValueError, RecursionError):
        message: Message = json.loads(line)
        if isinstance(message, dict) and type(size := message.setdefault("size", 0)) is int and size >= 0:
            return message
    raise ValueError(f"a message's header is damaged: {line[:60]!r}")


@contextlib.contextmanager
def address(folder: str, name: str) -> Iterator[str]:
    """Yield a short path to a socket in the folder, since a socket's path holds only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)


def connect(folder: str, name: str = SOCKET) -> socket.socket:
    with contextlib.ExitStack() as on_error, address(folder, name) as path:
        connection = on_error.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(path)
        on_error.pop_all()
    return connection


def listen(folder: str, name: str = SOCKET) -> socket.socket:
    """Return a listening socket that only this user can connect to."""
    with address(folder, name) as path:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        os.chmod(path, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener


def ask(file: IO[bytes], operation: str, **fields: Any) -> Message:
    write(file, {"operation": operation, **fields})
    file.flush()
    return read(file)
