"""Writing a job's artifacts and output into a folder of this machine. No stored path leads outside that folder."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trainyard.api.job import Job
from trainyard.client.errors import TrainyardError
from trainyard_checkpoint import JobError
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_store import file_sets, pieces
from trainyard_store.file_sets import Entry, FileSet
from trainyard_store.job_folder import JobFolder, numbers_in

NEWER = "trainyard-newer"
MAX_DEPTH = 32
TRIES = 3


@dataclass(slots=True)
class Fetched:
    """What a download has written."""

    artifacts: list[Path] = field(default_factory=list)
    newer: list[Path] = field(default_factory=list)
    """Files that an attempt wrote after its last whole set. They may be half written."""
    output: list[Path] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """For each thing that was not written, a sentence that says why."""


def everything(job: Job, folder: JobFolder, target: Path, all_newer: bool) -> Fetched:
    fetched = Fetched()
    whole = last_set(folder, target, fetched)
    for attempt in numbers_in(folder.newer):
        for node in numbers_in(folder.newer / str(attempt), ".json") if all_newer or attempt >= whole.attempt else ():
            entries = file_sets.read(folder.newer / str(attempt) / f"{node}.json").entries
            apart = {f"{NEWER}/attempt-{attempt}/node-{node}/{path.lstrip('/')}": entries[path] for path in entries}
            fetched.newer += _write_entries(folder.newer, apart, target, fetched)
    if (output := job.status.output) and not file_sets.lies_in(os.path.normpath(output), whole.roots):
        try:
            source = locate(output)
            fetched.output += _copy(source, target, source.uri.rpartition("/")[2], MAX_DEPTH)
        except JobError as error:
            fetched.left_out.append(f"The output is not fetched: {error.message}")
    return fetched


def event_files(folder: JobFolder, target: Path) -> None:
    """Write the TensorBoard files among the job's artifacts."""
    last_set(folder, target, Fetched(), lambda path: "tfevents" in path.rpartition("/")[2])


def last_set(folder: JobFolder, target: Path, fetched: Fetched, wanted: Callable[[str], bool] = bool) -> FileSet:
    """Write the newest set, and return it. If a running job replaces that set meanwhile, begin again with the next."""
    for tries_left in reversed(range(TRIES)):
        if not (numbers := numbers_in(folder.sets, ".json")):
            break
        try:
            whole = file_sets.read(folder.sets / f"{numbers[-1]}.json")
            entries = {path.lstrip("/"): entry for path, entry in whole.entries.items() if wanted(path)}
            fetched.artifacts = _write_entries(folder.data, entries, target, fetched)
            return whole
        except JobError as error:
            if error.reason != NOT_FOUND or not tries_left or numbers_in(folder.sets, ".json")[-1:] == numbers[-1:]:
                raise
    return FileSet()


def _write_entries(data: Location, entries: dict[str, Entry], target: Path, fetched: Fetched) -> list[Path]:
    """Write folders, then files, and links last, so that nothing is written through a link. Return the files."""
    for path in (path for path, entry in entries.items() if entry.kind == "folder"):
        with _writing(target, path) as folder:
            folder.mkdir(parents=True, exist_ok=True)

    def receive(path: str, entry: Entry, content: Iterator[bytes]) -> None:
        with _writing(target, path) as file:
            _write(file, content)
            os.chmod(file, entry.mode & 0o755 | 0o600)
            os.utime(file, ns=(entry.modified, entry.modified))

    files = {path: entry for path, entry in entries.items() if entry.kind == "file"}
    pieces.download(data, files, receive)
    links = {path: entry.target for path, entry in entries.items() if entry.kind == "link"}
    for path, to in links.items():
        with _writing(target, path) as link:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(to)
    for path in [path for path in links if not _is_inside(target, target / path)]:  # only now, since links can chain
        (target / path).unlink()
        fetched.left_out.append(f"The link {path} is left out, since it leads outside the folder, to {links[path]}")
    return [target / path for path in files]


def _copy(source: Location, target: Path, path: str, depth: int) -> list[Path]:
    if depth and (names := source.names()):
        return [file for name in names for file in _copy(source / name, target, f"{path}/{name}", depth - 1)]
    with source.open() as stream, _writing(target, path) as file:
        _write(file, iter(lambda: stream.read(pieces.CHUNK), b""))
    return [file]


def _write(file: Path, content: Iterable[bytes]) -> None:
    """Write the file whole or not at all. A link in its place is replaced, and not followed."""
    with LocalPath(file).create() as stream:
        stream.writelines(content)


@contextlib.contextmanager
def _writing(target: Path, path: str) -> Iterator[Path]:
    """Give the place of a stored path, and explain what the file system refuses there."""
    file = target / path
    if not {"", ".", ".."}.isdisjoint(path.split("/")) or not _is_inside(target, file.parent):
        raise TrainyardError(f"the stored path {path} would lead outside {target}")
    with LocalPath(file).explained("write"):
        yield file


def _is_inside(target: Path, path: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(target))
