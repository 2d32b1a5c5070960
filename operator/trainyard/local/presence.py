"""Lets other processes of this user find a local job by its name. client/pods/local_access.py is the other end."""

import contextlib
import json
import socket
import threading
from collections.abc import Callable

from trainyard.api.model import Json
from trainyard.client.pods.local_access import SHOW, STOP, address_of, is_own_user

PATIENCE_SECONDS = 2


class Presence:
    def __init__(self, name: str, describe: Callable[[], Json], stop: Callable[[], None]) -> None:
        """If another local job has the name, this one runs too, and cannot be found."""
        self._describe, self._stop = describe, stop
        self._listener = socket.socket(socket.AF_UNIX)
        self._awaiting_end: list[socket.socket] = []
        self._thread = threading.Thread(target=self._serve, daemon=True)
        with contextlib.suppress(OSError):
            self._listener.bind(address_of(name))
            self._listener.listen(socket.SOMAXCONN)
            self._thread.start()

    @property
    def has_name(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        if self.has_name:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._thread.join()
        self._listener.close()
        for connection in self._awaiting_end:
            self._answer(connection)

    def _serve(self) -> None:
        with contextlib.suppress(OSError):  # the listener has been shut down
            while True:
                self._take(self._listener.accept()[0])

    def _take(self, connection: socket.socket) -> None:
        request = b""
        connection.settimeout(PATIENCE_SECONDS)
        with contextlib.suppress(OSError):
            request = connection.recv(1) if is_own_user(connection) else b""
        if not request:
            connection.close()
        elif request == SHOW:
            self._answer(connection)
        else:
            self._awaiting_end = [*filter(_is_open, self._awaiting_end), connection]
        if request == STOP:
            self._stop()

    def _answer(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection:
            connection.settimeout(PATIENCE_SECONDS)
            connection.sendall(json.dumps(self._describe()).encode())


def _is_open(connection: socket.socket) -> bool:
    """Return whether the client is still there. If it is not, close the connection."""
    connection.setblocking(False)
    with contextlib.suppress(OSError):
        if not connection.recv(1):
            connection.close()
    return connection.fileno() >= 0
