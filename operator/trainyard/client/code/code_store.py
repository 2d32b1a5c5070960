"""The place on S3 for code that is too large for a ConfigMap, and the requests to it."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Any

from trainyard.api.model import Json
from trainyard.client.errors import TrainyardError

VARIABLE = "TRAINYARD_CODE_STORE"
FOLDER = "trainyard-code"
ONCE = {"total_max_attempts": 1}
AWS = ".amazonaws.com"
PORTABLE_CHECKSUMS: Json = dict.fromkeys(
    ("request_checksum_calculation", "response_checksum_validation"), "when_required"
)
"""Turns off boto3's default checksums, which Google Cloud Storage refuses. On AWS they stay, for Object Lock."""


def choose(given: str | None, spec: Json) -> str | None:
    """Return the code store: the one given, else the variable's, else a folder beside the checkpoints on S3."""
    if store := given or os.environ.get(VARIABLE):
        if not re.match("s3://[^/@]+(/|$)", store):
            raise TrainyardError("the code store must be a place on S3, such as s3://bucket/code")
        return store.rstrip("/")
    checkpoint = re.fullmatch("(s3://[^/]+(/.+(?=/))?).*", spec.get("checkpoint", {}).get("uri", "").rstrip("/"))
    return f"{checkpoint[1]}/{FOLDER}" if checkpoint else None


def endpoint_for(jobs_endpoint: str | None, session: Any) -> str | None:
    """Return the S3 server that this machine is set up for, else the job's. None stands for AWS.

    `session` is a boto3 Session, which raises BotoCoreError or ValueError if its settings are damaged.
    """
    from botocore import UNSIGNED
    from botocore.config import Config

    own: str = session.client("s3", config=Config(signature_version=UNSIGNED)).meta.endpoint_url
    return jobs_endpoint if own.endswith(AWS) else own


class Store:
    """Makes requests to S3 with this machine's credentials. Each failure is a TrainyardError.

    Only an upload is tried more than once, since tidying up is not worth a wait.
    """

    def __init__(self, spec: Json) -> None:
        self._endpoint = spec.get("s3", {}).get("endpoint")
        self._session: Any = None
        """One boto3 session for all requests, since finding the credentials may run a program or ask for a code."""

    def upload(self, file: IO[bytes], uri: str) -> None:
        """Upload an archive. Its name holds the content's hash, so an object that exists is the right one."""
        with self._s3(f"upload the code to s3://{_place(uri)['Bucket']}", retries={}) as s3:
            try:
                s3.head_object(**_place(uri))
            except s3.exceptions.ClientError:
                s3.upload_fileobj(file, **_place(uri))

    def list(self, prefix: str) -> dict[str, datetime]:
        """Return the URI of each object under a prefix, with the time at which the object was written."""
        bucket, key = _place(prefix).values()
        with self._s3(f"list {prefix}") as s3:
            pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
            found = (item for page in pages for item in page.get("Contents", []))
            return {f"s3://{bucket}/{item['Key']}": item["LastModified"] for item in found}

    def touch(self, uri: str) -> None:
        with self._s3(f"create {uri}") as s3:
            s3.put_object(Body=b"", **_place(uri))

    def copy(self, source: str, uri: str) -> None:
        with self._s3(f"copy {source}") as s3:
            s3.copy_object(CopySource=_place(source), **_place(uri))

    def delete(self, *uris: str) -> None:
        """Delete one object at a time, since Google Cloud Storage has no request for several."""
        with self._s3("delete code") as s3:
            for uri in uris:
                with contextlib.suppress(s3.exceptions.NoSuchKey):  # Google's answer for one that has gone
                    s3.delete_object(**_place(uri))

    @contextlib.contextmanager
    def _s3(self, action: str, retries: Json = ONCE) -> Iterator[Any]:
        import boto3  # slow to import, and rarely needed
        from boto3.exceptions import Boto3Error
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        policy: Any = {"mode": "standard"} | retries
        config = Config(connect_timeout=10, retries=policy)
        try:
            self._session = self._session or boto3.Session()
            endpoint = endpoint_for(self._endpoint, self._session)
            checksums = PORTABLE_CHECKSUMS if endpoint and not endpoint.rstrip("/").endswith(AWS) else {}
            yield self._session.client("s3", config=config.merge(Config(**checksums)), endpoint_url=endpoint)
        except NoCredentialsError:
            raise TrainyardError(f"cannot {action}: this machine has no AWS credentials") from None
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            raise TrainyardError(f"cannot {action}: {error}") from None


def _place(uri: str) -> dict[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}
