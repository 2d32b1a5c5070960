"""The socket on which the agent answers its uploader. Each request is a line of JSON, and so is each answer."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from trainyard_agent import messages

SOCKET = "agent.sock"


class Descriptor(NamedTuple):
    """An answer that hands an open file over."""

    number: int


def serve(folder: str, calls: Mapping[str, Callable[..., Any]]) -> None:
    """Answer the calls from now on, with a thread for each connection."""
    listener = socket.socket(socket.AF_UNIX)
    with messages.address(folder, SOCKET) as address:
        listener.bind(address)
        os.chmod(address, 0o666)  # the uploader may run as another user, and only this pod has the folder
    listener.listen(16)

    def accept() -> None:
        while True:
            threading.Thread(target=_answer, args=(listener.accept()[0], calls), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _answer(connection: socket.socket, calls: Mapping[str, Callable[..., Any]]) -> None:
    with connection, connection.makefile("rb") as lines, contextlib.suppress(OSError):
        for line in lines:
            name, arguments = json.loads(line)
            descriptors: list[int] = []
            try:
                answer = {"result": calls[name](**arguments)}
                descriptors += answer["result"] if isinstance(answer["result"], Descriptor) else ()
            except OSError as error:
                text = f"{error.filename}: {error.strerror}" if error.filename else str(error)
                answer = {"error": text, "missing": isinstance(error, (FileNotFoundError, NotADirectoryError))}
            try:
                socket.send_fds(connection, [b"!"], descriptors)
            finally:
                for descriptor in descriptors:
                    os.close(descriptor)
            connection.sendall(json.dumps(answer).encode() + b"\n")
