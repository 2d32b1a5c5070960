"""Files on a local or mounted file system."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.download import Response, download
from trainyard_checkpoint.storage.location import Location

PARTIAL = ".trainyard-partial-"


@dataclass(frozen=True)
class LocalPath(Location):
    path: Path

    @property
    def uri(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> LocalPath:
        return LocalPath(self.path / name.lstrip("/"))

    def names(self) -> list[str]:
        with self.explained("list"):
            try:
                return sorted(name for name in os.listdir(self.path) if not name.startswith(PARTIAL))
            except (FileNotFoundError, NotADirectoryError):
                return []

    def size(self) -> int:
        with self.explained("read"), self.path.open("rb") as file:
            return os.fstat(file.fileno()).st_size

    def open(self, start: int = 0, length: int | None = None) -> BinaryIO:
        return download(self.uri, self._request, lambda: self.explained("read"), start, length)

    @contextlib.contextmanager
    def create(self) -> Iterator[BinaryIO]:
        partial = self.path.parent / f"{PARTIAL}{uuid.uuid4().hex}"
        try:
            with self.explained("write"):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                # The caller may wrap the stream in something that closes it, so the descriptor outlives the stream.
                with partial.open("xb", buffering=0) as file:
                    with open(file.fileno(), "wb", closefd=False) as stream:
                        yield stream
                    os.fsync(file.fileno())
                partial.replace(self.path)
                sync_folder(self.path.parent)
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()

    def delete(self) -> None:
        with self.explained("delete"):
            self.path.unlink(missing_ok=True)

    def delete_folder(self) -> None:
        with self.explained("delete"), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    def _request(self, start: int, stop: int | None) -> Response:
        file = self.path.open("rb", buffering=0)
        status = os.fstat(file.fileno())
        file.seek(min(start, status.st_size))  # a file system refuses a position beyond its largest file
        return Response(file, None, f"{status.st_size}-{status.st_mtime_ns}")

    @contextlib.contextmanager
    def explained(self, action: str) -> Iterator[None]:
        """Turn the file system's errors into JobErrors. `action` is the verb for messages."""
        try:
            yield
        except OSError as error:
            if error.errno is None:  # not from the file system, but from the block that is writing
                raise
            raise _explain(error, action, self.uri) from error


def is_lasting(location: Location) -> bool:
    """Whether what a job's pod writes there outlives the pod."""
    if not isinstance(location, LocalPath):
        return True
    mounts = json.loads(os.environ.get("TRAINYARD_LASTING_PATHS") or "[]")
    return any(location.path.resolve().is_relative_to(Path(mount).resolve()) for mount in mounts)


def sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, where the file system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _explain(error: OSError, action: str, uri: str) -> JobError:
    failed = f"cannot {action} {uri}: {error.strerror}"
    if error.errno in (errno.ENOENT, errno.ENOTDIR) and action == "read":
        return errors.not_found(uri)
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return JobError(errors.ACCESS_DENIED, f"{failed}. Use a folder that user {os.getuid()} may {action}")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return JobError(errors.FULL, f"{failed}. Free some space, or use a larger volume")
    if error.errno in (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP):
        return JobError(errors.INVALID_PARAMETERS, f"{failed}. Check which parts of the path are files and folders")
    return JobError(errors.UNREACHABLE, f"{failed}. Check the volume", retry=True)
