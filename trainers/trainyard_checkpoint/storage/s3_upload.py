"""A streaming write to S3 that sends several parts at once, since one connection carries only about 100 MB/s."""

from __future__ import annotations

import contextlib
import os
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING, Any

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.parts import PartStream
from trainyard_checkpoint.storage.retries import retried
from trainyard_checkpoint.storage.s3_client import MAX_CONNECTIONS

if TYPE_CHECKING:
    from trainyard_checkpoint.storage.s3 import S3Object

STREAMS_VARIABLE = "TRAINYARD_S3_UPLOAD_STREAMS"
DEFAULT_STREAMS = 4
PARTS_PER_DOUBLING = 2000  # S3 takes 10,000 parts, so they must grow for an object above 156 GiB


class Upload(PartStream):
    """Uploads an object in parts, or in one request if it is small.

    Memory holds at most one part for each stream, counting the part that is being filled.
    """

    def __init__(self, target: S3Object, first_part_bytes: int) -> None:
        super().__init__(target.uri)
        self._target, self._first_part_bytes, self._streams = target, first_part_bytes, _streams()
        self._identity = {"Key": target.key}
        self._etags: list[Future[str]] = []
        self._in_flight: set[Future[str]] = set()
        self._aborted = False

    def commit(self) -> None:
        self.close()
        if not self._etags:
            self._call("put_object", Body=self._take_part())
            return
        if self._pending.tell():
            self._send_part()
        self._wait_until_fewer_than(1)
        parts = [{"PartNumber": number, "ETag": etag.result()} for number, etag in enumerate(self._etags, 1)]
        self._call("complete_multipart_upload", MultipartUpload={"Parts": parts})

    def abort(self) -> None:
        """Ask S3 once to drop the parts, without waiting for those in flight: the caller's own error matters more."""
        self._aborted = True
        self.close()
        if "UploadId" in self._identity:
            with contextlib.suppress(Exception):
                self._target.call_once("write", "abort_multipart_upload", **self._identity)

    def _part_bytes(self) -> int:
        return self._first_part_bytes << len(self._etags) // PARTS_PER_DOUBLING

    def _send_part(self) -> None:
        if not self._etags:
            self._identity["UploadId"] = self._call("create_multipart_upload")["UploadId"]
        etag: Future[str] = Future()
        self._etags.append(etag)
        self._in_flight.add(etag)
        # An executor's threads would hold up the exit of a program that has failed, and take no work from atexit.
        part = (len(self._etags), self._take_part(), etag)
        sender = threading.Thread(target=self._upload_part, args=part, name="trainyard-upload", daemon=True)
        try:
            sender.start()
        except RuntimeError:  # Python is shutting down, or the container may have no more threads
            sender.run()
        self._wait_until_fewer_than(self._streams)

    def _upload_part(self, number: int, body: bytes, etag: Future[str]) -> None:
        def attempt() -> Any:
            if self._aborted:
                raise ValueError(f"the upload of {self._uri} was aborted")
            return self._target.call_once("write", "upload_part", PartNumber=number, Body=body, **self._identity)

        try:
            etag.set_result(retried(attempt)["ETag"])
        except BaseException as error:
            etag.set_exception(error)
        if self._aborted:  # S3 may keep a part that was on its way during the abort
            self.abort()

    def _wait_until_fewer_than(self, parts: int) -> None:
        """Block while that many parts are in flight, and raise the error of any that has failed."""
        while len(self._in_flight) >= parts:
            done, self._in_flight = wait(self._in_flight, return_when=FIRST_COMPLETED)
            for etag in done:
                etag.result()

    def _call(self, operation: str, **arguments: Any) -> Any:
        return self._target.call("write", operation, **self._identity, **arguments)


def _streams() -> int:
    text = os.environ.get(STREAMS_VARIABLE) or str(DEFAULT_STREAMS)
    if text not in map(str, range(1, MAX_CONNECTIONS + 1)):
        message = f"{STREAMS_VARIABLE} is {text[:20]!r}. Set it to a whole number from 1 to {MAX_CONNECTIONS}"
        raise JobError(errors.INVALID_PARAMETERS, message)
    return int(text)
