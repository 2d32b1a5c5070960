"""A streaming read that carries on where it stopped when its connection breaks."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.read_ahead import CHUNK, ReadAhead
from trainyard_checkpoint.storage.retries import retried


class Response(NamedTuple):
    """A file's bytes from the position that was asked for."""

    body: Any  # has read(size) and close()
    length: int | None
    version: str | None = None


Request = Callable[[int, "int | None"], Response]
"""Asks for the bytes from a start up to a stop, or to the end."""
Explain = Callable[[], contextlib.AbstractContextManager[None]]
"""Turns a backend's exceptions into JobErrors."""


def download(uri: str, request: Request, explain: Explain, start: int, length: int | None) -> BinaryIO:
    """Open a stream of a file's bytes, which makes a new request whenever its connection breaks."""
    if start < 0 or (length or 0) < 0:
        raise ValueError(f"{uri}: start and length must not be negative")
    if length == 0:
        return io.BytesIO()
    raw = _Download(uri, request, explain, start, None if length is None else start + length)
    retried(raw.connect)
    return io.BufferedReader(raw, 1 << 16)


def version_of(stream: BinaryIO) -> str | None:
    """Return the version, such as the ETag, of the file behind an open stream, or None if its storage has none."""
    raw = getattr(stream, "raw", None)
    return raw._version if isinstance(raw, _Download) else None


def byte_range(start: int, stop: int | None) -> dict[str, str]:
    """Return the HTTP header that asks for these bytes."""
    if start == 0 and stop is None:
        return {}
    return {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"}


class _Download(io.RawIOBase):
    def __init__(self, uri: str, request: Request, explain: Explain, start: int, stop: int | None) -> None:
        self._uri, self._request, self._explain = uri, request, explain
        self._position, self._stop = start, stop
        self._long_from = start + CHUNK  # reading ahead starts at this position
        self._body: Any = None
        self._version: str | None = None
        self._promised = 0  # the file is known to reach this far

    def connect(self) -> None:
        with self._explain():
            response = self._request(self._position, self._stop)
        if self._version not in (None, response.version):
            response.body.close()
            raise JobError(errors.INVALID_DATA, f"{self._uri} changed while it was read. Run again once it is final")
        self._body, self._version = response.body, response.version
        if response.length is not None:
            self._promised = self._position + response.length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), CHUNK, CHUNK if self._stop is None else self._stop - self._position)
        data = retried(lambda: self._receive(wanted)) if wanted else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(CHUNK), b""))

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _receive(self, size: int) -> bytes:
        if self._body is None:
            self.connect()
        if self._position >= self._long_from and not isinstance(self._body, ReadAhead):
            self._body = ReadAhead(self._body, None if self._stop is None else self._stop - self._position)
        try:
            with self._explain():
                data: bytes = self._body.read(size)
            if not data and self._position < self._promised:
                raise errors.unreachable(
                    self._uri, f"the data stopped at byte {self._position:,} of {self._promised:,}"
                )
        except JobError:
            self._disconnect()
            raise
        return data

    def _disconnect(self) -> None:
        if self._body is not None:
            self._body.close()
            self._body = None
