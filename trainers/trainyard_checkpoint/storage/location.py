"""The interface that every kind of storage offers."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from typing import BinaryIO

from trainyard_agent import JobError

WRITE_CHECK = ".trainyard-write-check"


class Location(ABC):
    """A file or a folder, which need not exist. Making one does no I/O; every failure of I/O is a JobError."""

    @property
    @abstractmethod
    def uri(self) -> str:
        """The address, safe to show: it holds no credential."""

    @abstractmethod
    def __truediv__(self, name: str) -> Location:
        """Return the file or folder of this name inside this folder."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return the sorted names of the files and folders directly inside. A missing folder has none."""

    @abstractmethod
    def size(self) -> int:
        """Return the file's length in bytes."""

    @abstractmethod
    def open(self, start: int = 0, length: int | None = None) -> BinaryIO:
        """Stream the file from `start`, for at most `length` bytes. Past its end there is nothing to read."""

    @abstractmethod
    def create(self) -> contextlib.AbstractContextManager[BinaryIO]:
        """Stream into the file. It appears or is replaced whole when the block ends, and not at all on an error."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file, if it exists."""

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        with self.open(start, length) as stream:
            return stream.read()

    def write(self, data: bytes) -> None:
        with self.create() as stream:
            stream.write(data)

    def delete_folder(self) -> None:
        """Remove a folder of files, if it exists."""
        for name in self.names():
            (self / name).delete()

    def check_writable(self) -> None:
        """Raise now the error that a later write into this folder would raise."""
        probe = self / WRITE_CHECK
        probe.write(b"")
        with contextlib.suppress(JobError):  # the right to write does not always come with the right to delete
            probe.delete()

    def __str__(self) -> str:
        return self.uri
