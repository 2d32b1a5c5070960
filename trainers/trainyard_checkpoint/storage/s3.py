"""Objects on S3 and on servers that speak its protocol."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.download import Response, byte_range, download
from trainyard_checkpoint.storage.location import Location
from trainyard_checkpoint.storage.retries import retried
from trainyard_checkpoint.storage.s3_client import connection
from trainyard_checkpoint.storage.s3_errors import error_code, explained
from trainyard_checkpoint.storage.s3_upload import Upload

NO_MATCH, NO_CONDITIONS = "PreconditionFailed", "NotImplemented"
CONDITION_REFUSED = (NO_MATCH, NO_CONDITIONS, "ConditionalRequestConflict", "NoSuchKey")
PART_BYTES = 16 << 20


@dataclass(frozen=True)
class S3Object(Location):
    bucket: str
    key: str

    @property
    def uri(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> S3Object:
        return S3Object(self.bucket, f"{self.key}/{name.strip('/')}".lstrip("/"))

    def names(self) -> list[str]:
        prefix = f"{self.key}/" if self.key else ""
        found: set[str] = set()
        following: dict[str, str] = {}
        while True:
            page = self.call("list", "list_objects_v2", Prefix=prefix, Delimiter="/", **following)
            found.update(entry["Key"] for entry in page.get("Contents", ()))
            found.update(entry["Prefix"] for entry in page.get("CommonPrefixes", ()))
            if not page.get("IsTruncated"):
                return sorted({key[len(prefix) :].rstrip("/") for key in found} - {""})
            following = {"ContinuationToken": page["NextContinuationToken"]}

    def size(self) -> int:
        try:
            return int(self.call("read", "head_object", Key=self.key)["ContentLength"])
        except JobError as error:
            if not error.retry:
                self.read(0, 1)  # the answer to HEAD has no body, so only a GET can say what is wrong
            raise

    def open(self, start: int = 0, length: int | None = None) -> BinaryIO:
        return download(self.uri, self._request, lambda: explained("read", self.uri, self.bucket), start, length)

    @contextlib.contextmanager
    def create(self) -> Iterator[BinaryIO]:
        upload = Upload(self, PART_BYTES)
        try:
            yield cast(BinaryIO, upload)
            upload.commit()
        except BaseException:
            upload.abort()
            raise

    def delete(self) -> None:
        try:
            self.call("delete", "delete_object", Key=self.key)
        except JobError as error:
            if error.reason != errors.NOT_FOUND:  # Google Cloud Storage, unlike S3, fails on a missing object
                raise

    def connect(self) -> None:
        """Make this process's client now, and not at the first request."""
        with explained("read", self.uri, self.bucket):
            connection()

    def read_versioned(self) -> tuple[bytes, str] | None:
        """Return a small object's content and ETag, or None if the object does not exist."""

        def attempt() -> tuple[bytes, str]:
            with explained("read", self.uri, self.bucket):
                answer = connection().client.get_object(Bucket=self.bucket, Key=self.key)
                return answer["Body"].read(), answer["ETag"]

        try:
            return retried(attempt)
        except JobError as error:
            if error.reason == errors.NOT_FOUND:
                return None
            raise

    def replace(self, data: bytes, version: str | None) -> bool:
        """Write if the ETag is still `version`, or, for None, if no object exists. Return False if S3 refuses.

        A server that has no conditional writes, such as Google Cloud Storage, writes whatever the ETag is.
        """
        refusal = self._put(data, IfMatch=version) if version else self._put(data, IfNoneMatch="*")
        if refusal == NO_MATCH and version and (found := self.read_versioned()) and found[1] == version:
            # Ceph and DigitalOcean Spaces send an ETag in quotes, as HTTP demands, but match it only without them.
            refusal = self._put(data, IfMatch=version.strip('"'))
        if refusal == NO_CONDITIONS:
            self.write(data)
            return True
        return refusal is None

    def call(self, action: str, operation: str, **arguments: Any) -> Any:
        """Call one of boto3's operations on this bucket, with retries. `action` is the verb for messages."""
        return retried(lambda: self.call_once(action, operation, **arguments))

    def call_once(self, action: str, operation: str, **arguments: Any) -> Any:
        with explained(action, self.uri, self.bucket):
            return getattr(connection().client, operation)(Bucket=self.bucket, **arguments)

    def _put(self, data: bytes, **condition: str) -> str | None:
        """Write under a condition. Return None, or the code with which the server refused the condition."""

        def attempt() -> str | None:
            with explained("write", self.uri, self.bucket):
                client = connection().client
                if "IfMatch" not in client.meta.service_model.operation_model("PutObject").input_shape.members:
                    raise JobError(errors.CLIENT_MISSING, "this boto3 has no conditional writes. Use 1.36 or newer")
                try:
                    client.put_object(Bucket=self.bucket, Key=self.key, Body=data, **condition)
                except Exception as error:
                    if error_code(error) in CONDITION_REFUSED:
                        return error_code(error)
                    raise
            return None

        return retried(attempt)

    def _request(self, start: int, stop: int | None) -> Response:
        try:
            answer = connection().client.get_object(Bucket=self.bucket, Key=self.key, **byte_range(start, stop))
        except Exception as error:
            if error_code(error) == "InvalidRange":
                return Response(io.BytesIO(), 0)
            raise
        return Response(answer["Body"], answer.get("ContentLength"), answer.get("ETag"))
