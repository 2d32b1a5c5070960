"""Folders on a node's disk that one rank fills and all ranks read."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.download import version_of
from trainyard_checkpoint.storage.folder import LocalPath

SAMPLE_BYTES = 1 << 16


def cached(kind: str, key: object, fill: Callable[[Path], None]) -> Path:
    """Return the folder for `key`, which the first process to ask fills.

    The folder appears only once it is complete.
    """
    name = f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"
    folder = _root() / name
    if not os.path.isdir(folder):
        with scratch(name) as partial:
            if not folder.is_dir():
                fill(partial)
                for path in partial.iterdir():
                    with path.open("rb") as file:
                        os.fsync(file.fileno())
                partial.rename(folder)
    return folder


@contextlib.contextmanager
def scratch(name: str) -> Iterator[Path]:
    """Give one process at a time an empty folder.

    A killed process releases the lock, and the next process deletes the files that were left.
    """
    root = _root()
    folder = root / f"{name}.partial"
    with LocalPath(root).explained("write"):
        root.mkdir(parents=True, exist_ok=True)
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)


def identity(file: Location) -> tuple[object, ...]:
    """Return values that change when the file does, without reading the whole file.

    The file's first and last bytes are included, since not every storage gives a version.
    """
    size = file.size()
    with file.open(0, SAMPLE_BYTES) as stream:
        ends, version = stream.read(), version_of(stream)
    if size > SAMPLE_BYTES:
        ends += file.read(size - SAMPLE_BYTES)
    return file.uri, size, version, hashlib.sha256(ends).hexdigest()


def _root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "trainyard").absolute()
