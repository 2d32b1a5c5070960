"""Fetches a job's code from a ConfigMap or S3, and returns its digest, so that all pods are held to the same code."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import IO

from trainyard_agent import JobError
from trainyard_installer import archives

MAX_ARCHIVE_BYTES = 2**30


def copy_files(config_map: Path, code: Path) -> None:
    """Copy a mounted ConfigMap, which is read-only and made of links, to plain files in a writable folder."""
    for path, name in _files(config_map):
        (code / name).parent.mkdir(parents=True, exist_ok=True)
        archives.set_mode(shutil.copyfile(path, code / name))


def from_config_map(config_map: Path, code: Path) -> dict[str, str]:
    files, digest = _files(config_map), hashlib.sha256()
    for path, name in files:
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    if len(files) == 1 and files[0][1].lower().endswith(archives.SUFFIXES):
        with files[0][0].open("rb") as archive:
            archives.unpack(archive, code, f"the ConfigMap's key {files[0][1]}")
    else:
        copy_files(config_map, code)
    return {"digest": digest.hexdigest()}


def from_s3(uri: str, version: str | None, code: Path) -> dict[str, str]:
    with tempfile.TemporaryFile(dir=code) as archive:
        found = _download(uri, version, archive)
        archive.seek(0)
        digest = hashlib.file_digest(archive, "sha256").hexdigest()
        archives.unpack(archive, code, uri)
    return {"digest": digest} | ({"version": found} if found and found != "null" else {})


def _files(config_map: Path) -> list[tuple[Path, str]]:
    source = (config_map / "..data").resolve()
    return sorted((path, str(path.relative_to(source))) for path in source.rglob("*") if path.is_file())


def _download(uri: str, version: str | None, archive: IO[bytes]) -> str | None:
    # Imported here, since most jobs need none of this and every pod waits for it.
    from trainyard_checkpoint.storage.retries import retried
    from trainyard_checkpoint.storage.s3_client import connection
    from trainyard_checkpoint.storage.s3_errors import error_code, explained

    bucket, _, key = uri.removeprefix("s3://").partition("/")

    def attempt() -> str | None:
        with explained("read", uri, bucket):
            client = connection().client
            try:
                answer = client.get_object(Bucket=bucket, Key=key, **({"VersionId": version} if version else {}))
            except Exception as error:
                if not version or error_code(error) not in ("AccessDenied", "NoSuchVersion"):
                    raise
                answer = client.get_object(Bucket=bucket, Key=key)  # the digest will tell whether it is the same
            if (size := answer["ContentLength"]) > MAX_ARCHIVE_BYTES:
                raise JobError(
                    archives.TOO_LARGE, f"{uri} has {size:,} bytes, but the limit is 1 GiB. {archives.ADVICE}"
                )
            archive.seek(0)
            archive.truncate()
            shutil.copyfileobj(answer["Body"], archive)
            found: str | None = answer.get("VersionId")
            return found

    return retried(attempt)
