"""The files in which history waits for the uploader. Their size is bounded, for the time when the store is away."""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import NamedTuple

FILE_BYTES, FILE_SECONDS = 4 << 20, 300
"""A file is complete at this size or age, and then becomes one segment in the store."""
MAX_BYTES = 256 << 20
NAME = re.compile(r"([0-9]+)\.([0-9]+)\.(log|metrics)\.([0-9]+)\.([a-z0-9-]+)\.spool")
ENDED = "spool-ended"
"""An empty file, which the agent leaves once the spool has all of the pod's output."""


class SpoolFile(NamedTuple):
    attempt: int
    start: int
    """The place of the file's first byte in the attempt's stream."""
    kind: str
    member: int
    pod: str

    @property
    def name(self) -> str:
        return ".".join(map(str, (*self, "spool")))


def spool_files(folder: str) -> list[SpoolFile]:
    """Return the files in the order in which each kind's were written."""
    matches = filter(None, map(NAME.fullmatch, os.listdir(folder)))
    return sorted(SpoolFile(int(m[1]), int(m[2]), m[3], int(m[4]), m[5]) for m in matches)


class Spool:
    """Appends whole lines of one kind. It is for one thread."""

    def __init__(self, folder: str, kind: str, member: int, pod: str) -> None:
        self._folder, self._file = folder, SpoolFile(0, 0, kind, member, pod)
        self._descriptor: int | None = None
        self._size, self._opened_at = 0, 0.0

    def append(self, attempt: int, lines: bytes) -> bool:
        """Return False if the lines are lost, because the spool or the disk is full."""
        try:
            worn = self._size >= FILE_BYTES or time.monotonic() > self._opened_at + FILE_SECONDS
            if (self._descriptor is None or attempt != self._file.attempt or worn) and not self._begin_file(attempt):
                return False
            assert self._descriptor is not None
            if os.pwrite(self._descriptor, lines, self._size) < len(lines):
                self._size += os.pread(self._descriptor, len(lines), self._size).rfind(b"\n") + 1
                os.ftruncate(self._descriptor, self._size)
                return False
        except OSError:
            return False
        self._size += len(lines)
        return True

    def _begin_file(self, attempt: int) -> bool:
        waiting = 0
        for file in spool_files(self._folder):
            with contextlib.suppress(FileNotFoundError):
                waiting += os.path.getsize(os.path.join(self._folder, file.name)) * (file.kind == self._file.kind)
        if waiting >= MAX_BYTES:
            return False
        start = self._file.start + self._size if attempt == self._file.attempt else 0
        file = self._file._replace(attempt=attempt, start=start)
        descriptor = os.open(os.path.join(self._folder, file.name), os.O_RDWR | os.O_CREAT)
        os.fchmod(descriptor, 0o644)  # the uploader may run as another user
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._file, self._descriptor, self._size, self._opened_at = file, descriptor, 0, time.monotonic()
        return True
