"""A job's checkpoints, output and artifacts, listed and read one at a time, as for a download."""

import os
import tarfile
from collections.abc import Iterator

from trainyard.api.job import Job
from trainyard.client.errors import NotFound, TrainyardError
from trainyard.client.kept import access
from trainyard_checkpoint import JobError
from trainyard_checkpoint.reading.catalog import Catalog, Summary
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_store import file_sets, pieces
from trainyard_store.file_sets import Entry
from trainyard_store.job_folder import JobFolder, numbers_in

MAX_DEPTH = 32


def checkpoint_uri(job: Job) -> str:
    """Return the job's checkpoint.uri, and point the storage package at its server."""
    if not job.spec.checkpoint:
        raise TrainyardError(f"{job.name} has no checkpoint.uri, so it keeps no checkpoints")
    uri = job.spec.checkpoint.uri
    if "://" not in uri and not os.path.isdir(uri):
        advice = "Mount that volume here and give its path, or run this command in a pod that mounts it"
        raise TrainyardError(f"{job.name} saves to {uri}, a folder in its pods that this machine lacks. {advice}")
    if job.spec.s3 and job.spec.s3.endpoint and uri.startswith(("s3://", "s3a://")):
        access.use_endpoint(job.spec.s3.endpoint)
    return uri


def checkpoints(job: Job) -> list[Summary]:
    """Return the checkpoints at the job's location, the newest first."""
    try:
        return Catalog(checkpoint_uri(job)).summaries()
    except JobError as error:
        if error.reason == NOT_FOUND:
            return []
        raise TrainyardError(error.message) from None


def artifacts(folder: JobFolder) -> dict[str, Entry]:
    """Return the files of the last whole set, by path."""
    with access.explained():
        numbers = numbers_in(folder.sets, ".json")
        entries = file_sets.read(folder.sets / f"{numbers[-1]}.json").entries if numbers else {}
    return {path: entry for path, entry in sorted(entries.items()) if entry.kind == "file"}


def artifact(folder: JobFolder, path: str) -> tuple[int, Iterator[bytes]]:
    """Return a file's size and its content."""
    if not (entry := artifacts(folder).get(path)):
        raise NotFound(f"the last set of artifacts has no file {path}")
    return entry.size, pieces.content_of(folder.data, entry)


def as_tar(uri: str) -> Iterator[bytes]:
    """Return a folder, or one file, as a tar archive that is made as it is read."""
    with access.explained():
        found = list(_files(locate(uri), uri.rstrip("/").rpartition("/")[2], MAX_DEPTH))
    return _archive(found)


def _files(source: Location, path: str, depth: int) -> Iterator[tuple[str, Location, int]]:
    if depth and (names := source.names()):
        for name in (name for name in names if name not in ("", ".", "..")):
            yield from _files(source / name, f"{path}/{name}", depth - 1)
    else:
        yield path, source, source.size()


def _archive(files: list[tuple[str, Location, int]]) -> Iterator[bytes]:
    for path, source, size in files:
        header = tarfile.TarInfo(path)
        header.size = size
        yield header.tobuf()
        with source.open(0, size) as stream:
            yield from iter(lambda stream=stream: stream.read(pieces.CHUNK), b"")  # type: ignore[misc]
        yield bytes(-size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)
