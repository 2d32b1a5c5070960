"""Files on a web server, which can only be read."""

from __future__ import annotations

import contextlib
import http.client
import io
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NoReturn
from urllib.parse import quote

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.download import Response, byte_range, download
from trainyard_checkpoint.storage.location import Location
from trainyard_checkpoint.storage.read_ahead import CHUNK
from trainyard_checkpoint.storage.retries import retried

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class WebAddress(Location):
    address: str
    query: str = field(default="", repr=False)  # sent, but never shown: it may hold a token

    @property
    def uri(self) -> str:
        return self.address

    def __truediv__(self, name: str) -> WebAddress:
        return WebAddress(f"{self.address.rstrip('/')}/{quote(name.lstrip('/'))}", self.query)

    def names(self) -> NoReturn:
        raise JobError(errors.ACCESS_DENIED, f"{self}: a web server cannot be listed. Name a file, or use S3")

    def size(self) -> int:
        def announced() -> int | None:
            with self._explained():
                response = self._request(0, None)
            response.body.close()
            return response.length

        if (length := retried(announced)) is not None:
            return length
        with self.open() as stream:
            return sum(len(chunk) for chunk in iter(lambda: stream.read(CHUNK), b""))

    def open(self, start: int = 0, length: int | None = None) -> BinaryIO:
        return download(self.uri, self._request, self._explained, start, length)

    def create(self) -> NoReturn:
        self.check_writable()

    def delete(self) -> NoReturn:
        self.check_writable()

    def check_writable(self) -> NoReturn:
        raise JobError(errors.INVALID_PARAMETERS, f"{self}: a web address can only be read. Use S3, HDFS or a folder")

    def _request(self, start: int, stop: int | None) -> Response:
        url = f"{self.address}?{self.query}" if self.query else self.address
        request = urllib.request.Request(url, headers={"User-Agent": "trainyard", **byte_range(start, stop)})
        try:
            body = urllib.request.build_opener().open(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            error.close()
            if error.code == 416:
                return Response(io.BytesIO(), 0)
            raise
        if body.status != 206:
            _skip(body, start)
        return Response(body, body.length, body.headers.get("ETag") or body.headers.get("Last-Modified"))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except urllib.error.HTTPError as error:
            raise _refusal(self.uri, error.code) from None
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                message = f"{self}: untrusted certificate ({cause.verify_message}). Name its CA in SSL_CERT_FILE"
                raise JobError(errors.UNREACHABLE, message) from None
            # An exception's own text may quote the query.
            raise errors.unreachable(self.uri, getattr(cause, "strerror", None) or type(cause).__name__) from None


def _skip(body: Any, count: int) -> None:
    """Discard the first bytes of a body, for a server that ignores Range and sends the whole file."""
    while count and (data := body.read(min(count, CHUNK))):
        count -= len(data)


def _refusal(uri: str, status: int) -> JobError:
    if status in (404, 410):
        return errors.not_found(uri)
    if status in (408, 429) or status >= 500:
        return errors.unreachable(uri, f"the server answered {status}")
    reason = errors.ACCESS_DENIED if status in (401, 403, 407) else errors.INVALID_PARAMETERS
    return JobError(reason, f"{uri}: the server answered {status}. Use a public address, or copy the file to S3")
