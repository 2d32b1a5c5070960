"""This process's S3 client, and the keys that it signs with."""

from __future__ import annotations

import base64
import functools
import hashlib
import importlib
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors

KEYS_VARIABLE = "TRAINYARD_S3_KEYS"
KEY_ID, SECRET_KEY, TOKEN = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
CONNECT_SECONDS = 5
ANSWER_SECONDS = 60
MAX_CONNECTIONS = 64
AWS_HOST = re.compile(r".+\.(amazonaws\.(com|com\.cn|eu)|api\.aws)")


class Connection(NamedTuple):
    client: Any
    anonymous: bool


@functools.cache
def connection() -> Connection:
    """Return this process's client. If there are no keys, it sends unsigned requests, which public buckets accept."""
    try:
        import boto3
        import botocore.config
        import botocore.session
    except ImportError:
        raise JobError(errors.CLIENT_MISSING, "S3 needs boto3, which is not installed. Add it to the image") from None

    core = botocore.session.get_session()
    core.register_component("data_loader", _loader())
    if folder := os.environ.get(KEYS_VARIABLE):
        core.register_component("credential_provider", _MountedKeys(Path(folder)))
    anonymous = core.get_credentials() is None
    config = botocore.config.Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=ANSWER_SECONDS,
        max_pool_connections=MAX_CONNECTIONS,
        retries={"mode": "standard", "total_max_attempts": 1},  # retries.py has the one policy, for streams too
        signature_version=botocore.UNSIGNED if anonymous else None,  # type: ignore[arg-type, unused-ignore]
    )
    session = boto3.Session(botocore_session=core, region_name=os.environ.get("AWS_REGION") or None)
    client = session.client("s3", config=config)
    if not AWS_HOST.fullmatch(urlsplit(client.meta.endpoint_url).hostname or ""):
        _use_portable_checksums(client)
    return Connection(client, anonymous)


os.register_at_fork(after_in_child=connection.cache_clear)  # a child must not share its parent's sockets


def preload() -> None:
    """Load the client's code and data now, so that processes forked later need not. This opens no connection."""
    for module in ("boto3.s3.inject", "encodings.idna"):
        importlib.import_module(module)
    loader = _loader()
    for name in ("service-2", "endpoint-rule-set-1"):
        loader.load_service_model("s3", name)
    for name in ("endpoints", "partitions", "sdk-default-configuration"):
        loader.load_data(name)


def _use_portable_checksums(client: Any) -> None:
    """Turn off the checksums that boto3 has added since 1.36, which Google Cloud Storage and other servers refuse.

    The settings are changed on the finished client, because only the client knows its endpoint, and an older boto3's
    Config refuses them.
    """
    for setting in ("request_checksum_calculation", "response_checksum_validation"):
        if not os.environ.get(f"AWS_{setting.upper()}"):
            setattr(client.meta.config, setting, "when_required")
    # Over plain HTTP, the signature already holds the body's SHA-256.
    if client.meta.endpoint_url.startswith("https:") and not os.environ.get("AWS_REQUEST_CHECKSUM_CALCULATION"):
        for operation in ("PutObject", "UploadPart"):
            client.meta.events.register(f"provide-client-params.s3.{operation}", _add_md5)


def _add_md5(params: dict[str, Any], **_: object) -> None:
    """Add the checksum that every server knows. A bucket with Object Lock takes no upload without one."""
    if isinstance(body := params.get("Body"), bytes):
        params["ContentMD5"] = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()


@functools.cache
def _loader() -> Any:
    import botocore.loaders

    return botocore.loaders.create_loader(os.environ.get("AWS_DATA_PATH"))


class _MountedKeys:
    """Stands in for botocore's chain of providers, and reads a mounted Secret again for every request."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load_credentials(self) -> Any:
        from botocore.credentials import Credentials

        folder = self._folder

        class Rotating(Credentials):
            def get_frozen_credentials(self) -> Any:
                return Credentials(*read_keys(folder)).get_frozen_credentials()

        return Rotating(*read_keys(folder))


def read_keys(folder: Path) -> tuple[str, str, str | None]:
    """Return the key's id, the secret key and the session token from a mounted Secret."""
    # The kubelet swaps all the files at once. Two equal readings cannot be half old and half new.
    previous, keys = None, _read_files(folder)
    while keys != previous:
        previous, keys = keys, _read_files(folder)
    for name, value in keys.items():
        if not value and name != TOKEN:
            message = f"the S3 Secret in {folder} has no {name}. Add that key to the Secret named in s3.secretName"
            raise JobError(errors.CREDENTIALS_MISSING, message)
        if not (value.isascii() and value.isprintable()):  # the HTTP client would refuse it, and quote it
            message = f"{name} in the S3 Secret is not one line of plain text. Check how it was encoded"
            raise JobError(errors.CREDENTIALS_MISSING, message)
    return keys[KEY_ID], keys[SECRET_KEY], keys[TOKEN] or None


def _read_files(folder: Path) -> dict[str, str]:
    keys = {}
    for name in (KEY_ID, SECRET_KEY, TOKEN):
        try:
            keys[name] = (folder / name).read_text("utf-8-sig", "replace").strip()
        except FileNotFoundError:
            keys[name] = ""
        except OSError as error:
            message = f"cannot read {folder / name}: {error.strerror}. Mount the Secret so that this user may read it"
            raise JobError(errors.CREDENTIALS_MISSING, message) from None
    return keys
