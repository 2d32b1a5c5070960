"""A command in a pod, with its standard streams on one WebSocket of pods/exec."""

import contextlib
import io
import json
import socket
from collections.abc import Iterator
from typing import Any

import websocket

from trainyard.api import names
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.errors import TrainyardError, Unreachable

STDIN, STDOUT, STDERR, OUTCOME, RESIZE, CLOSE = 0, 1, 2, 3, 4, 255
PROTOCOLS = ("v5.channel.k8s.io", "v4.channel.k8s.io")
"""Only the first can close the command's input."""
FRAME_BYTES = 256 * 1024


class ExecStream(io.RawIOBase):
    """Reads as the command's output, and writes as its input. One thread at a time may use it, but any may close it."""

    def __init__(self, connection: Connection, namespace: str, pod: str, words: list[str], tty: bool = False) -> None:
        streams = ["stdin", "stdout", "tty" if tty else "stderr"]
        query = [("container", names.CONTAINER), *((name, "true") for name in streams)]
        self._unread, self._errors, self._outcome = memoryview(b""), b"", dict[str, Any]()
        self._socket = connection.websocket(
            path_of("pods", namespace, pod, "exec"), query + [("command", word) for word in words], PROTOCOLS
        )

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._socket.fileno())

    @property
    def has_frames(self) -> bool:
        """Whether TLS holds data that a wait on the descriptor would not show."""
        return bool(getattr(self._socket.sock, "pending", int)())

    def readinto(self, buffer: Any) -> int:
        while not self._unread:
            channel, data = self.receive()
            if channel == OUTCOME:
                said = self._errors.decode(errors="replace") or self._outcome.get("message", "its stream ended")
                raise Unreachable(said)
            self._errors += data[:1000] if channel == STDERR else b""
            self._unread = memoryview(data if channel == STDOUT else b"")
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def write(self, data: Any) -> int:
        self.send(STDIN, part := data[:FRAME_BYTES])
        return len(part)

    def send(self, channel: int, data: bytes) -> None:
        with _as_unreachable():
            self._socket.send_binary(bytes([channel]) + data)

    def receive(self) -> tuple[int, bytes]:
        """Wait for a frame, and return its channel and data. OUTCOME is the last, and a ping gives no data."""
        with _as_unreachable():
            kind, frame = self._socket.recv_data(control_frame=True)
        if kind == websocket.ABNF.OPCODE_CLOSE:
            return OUTCOME, b""
        if kind != websocket.ABNF.OPCODE_BINARY or len(frame) < 2:
            return STDOUT, b""
        if frame[0] == OUTCOME:
            self._outcome = json.loads(frame[1:])
        return frame[0], frame[1:]

    def end_input(self) -> None:
        if self._socket.subprotocol == PROTOCOLS[0]:
            self.send(CLOSE, bytes([STDIN]))

    @property
    def exit_code(self) -> int:
        """The code with which the command ended. Raise if it could not be started."""
        if self._outcome.get("status") == "Success":
            return 0
        causes = self._outcome.get("details", {}).get("causes", [])
        if code := next((cause["message"] for cause in causes if cause.get("reason") == "ExitCode"), None):
            return int(code)
        raise TrainyardError(self._outcome.get("message") or "the connection to the pod was lost")

    def close(self) -> None:
        if open_socket := getattr(getattr(self, "_socket", None), "sock", None):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(open_socket, socket.SHUT_RDWR)  # which wakes a thread that reads
        super().close()


@contextlib.contextmanager
def _as_unreachable() -> Iterator[None]:
    try:
        yield
    except (websocket.WebSocketException, OSError) as error:
        raise Unreachable(f"the connection to the pod was lost ({error})") from None
