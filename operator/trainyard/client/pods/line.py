"""A lasting connection to one pod's agent. trainyard_agent/messages.py describes the format."""

import io
import json
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, TypeVar

from trainyard.api.model import Json
from trainyard.client.errors import Refused, TrainyardError, Unreachable
from trainyard.client.logs.pod_log import DENIED
from trainyard.client.pods.access import Access
from trainyard.client.records import Pod
from trainyard_agent import messages

CHUNK = messages.CHUNK
MAX_THREADS = 32

T = TypeVar("T")


class Line:
    """Connects at the first request, and again at the next after a broken one. One thread at a time may ask."""

    def __init__(self, access: Access, pod: Pod) -> None:
        self.pod, self._access = pod, access
        self._stream: Any = None
        self.python = ""
        """The version of the pod's Python."""

    def ask(self, operation: str, fields: Json | None = None, size: int = 0, body: Iterable[bytes] = ()) -> Json:
        """Return the agent's answer, with the bytes that follow it as a file under `attached`.

        Raise Unreachable if a later try may work.
        """
        try:
            if not self._stream:
                self._connect()
            return self._exchange({**(fields or {}), "operation": operation, "size": size}, body)
        except BaseException as error:
            self.close()
            gone = isinstance(error, Refused) and error.code not in DENIED
            if gone or isinstance(error, Unreachable | OSError | EOFError | ValueError):
                raise Unreachable(f"cannot reach the agent of {self.pod.name}: {error}") from None
            raise

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.close()

    def _connect(self) -> None:
        self._stream = self._access.open(self.pod.name)
        self._reader = io.BufferedReader(self._stream, 1 << 16)
        match self._exchange({"operation": "hello"}, ()):
            case {"protocol": messages.PROTOCOL, "python": str(python)}:
                self.python = python
            case {"protocol": int(later)} if later > messages.PROTOCOL:
                raise TrainyardError(f"{self.pod.name} runs a later release of Trainyard: upgrade this client")
            case _:
                raise ValueError("its greeting is damaged")

    def _exchange(self, request: Json, body: Iterable[bytes]) -> Json:
        stream, reader, unsent = self._stream, self._reader, json.dumps(request).encode() + b"\n"
        for part in body:
            unsent += part
            if len(unsent) >= CHUNK // 4:
                unsent = _write(stream, unsent)
        _write(stream, unsent)
        answer = messages.read(reader)
        if "error" in answer:
            raise TrainyardError(f"{self.pod.name}: {answer['error']}")
        return answer | {"attached": _received(reader, answer["size"])}


def _write(stream: Any, data: bytes) -> bytes:
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]
    return b""


def _received(reader: IO[bytes], size: int) -> IO[bytes]:
    if size <= CHUNK:
        file: IO[bytes] = io.BytesIO()
    else:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    while file.tell() < size:
        if not file.write(reader.read(min(CHUNK, size - file.tell()))):
            raise EOFError("the connection ended")
    return file


def each(lines: list[Line], work: Callable[[Line], T]) -> list[T]:
    """Do the work for all lines side by side. After an error or Ctrl-C, the lines are closed, which ends the rest."""
    pool = ThreadPoolExecutor(MAX_THREADS)
    try:
        return list(pool.map(work, lines))
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        for line in lines:
            line.close()
        raise
    finally:
        pool.shutdown()
