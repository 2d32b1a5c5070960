"""A streaming write to HDFS that carries on from what the DataNodes hold when its pipeline breaks."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.hdfs_client import bounded, client, library
from trainyard_checkpoint.storage.hdfs_errors import explained
from trainyard_checkpoint.storage.parts import PartStream
from trainyard_checkpoint.storage.retries import retried

PART_BYTES = 1 << 20
KEPT_PARTS = 16  # more than hdfs-native leaves unacknowledged: 200 packets of 64 KiB


class Upload(PartStream):
    """Writes the file at `path`, which no other writer may use. Error messages name `uri` in its place."""

    def __init__(self, authority: str, path: str, uri: str, *, parents: bool) -> None:
        super().__init__(uri)
        self._authority, self._path, self._parents = authority, path, parents
        self._kept: collections.deque[bytes] = collections.deque(maxlen=KEPT_PARTS)
        self._end = 0  # the file's offset at the end of the last kept part
        self._writer: _Writer | None = None

    def finish(self) -> None:
        self.close()
        self._send_part(last=True)

    def _part_bytes(self) -> int:
        return PART_BYTES

    def _send_part(self, *, last: bool = False) -> None:
        self._kept.append(self._take_part())
        self._end += len(self._kept[-1])
        retried(lambda: self._catch_up(last))

    def _catch_up(self, last: bool) -> None:
        """Write the kept parts that the file still lacks, reopening the file if the last write failed."""
        writer, self._writer = self._writer, None  # a writer that fails is not used again
        with explained("write", self._uri):
            writer = writer or bounded(self._open)
            offset = self._end - sum(map(len, self._kept))
            for part in self._kept:
                if offset + len(part) > writer.position:
                    writer.write(part[writer.position - offset :])
                offset += len(part)
            if last:
                bounded(writer.finish)
        self._writer = writer

    def _open(self) -> _Writer:
        hdfs, first_kept = client(self._authority), self._end - sum(map(len, self._kept))
        if first_kept == 0:
            options = library().WriteOptions(overwrite=True, create_parent=self._parents)
            return _Writer(hdfs.create(self._path, options), 0)
        if not hdfs.recover_lease(self._path):
            raise errors.unreachable(self._uri, "the write broke off, and HDFS has not recovered the file")
        stored = hdfs.get_file_info(self._path).length
        if stored < first_kept:
            raise errors.unreachable(self._uri, f"the write broke off, and HDFS lost the data after byte {stored:,}")
        return _Writer(hdfs.append(self._path), stored)


class _Writer:
    def __init__(self, file: Any, position: int) -> None:
        self._file, self.position = file, position
        self.finish: Callable[[], None] = file.close
        file.close = lambda: None  # freeing a broken file would otherwise wait for the server without end

    def write(self, data: bytes) -> None:
        bounded(lambda: self._file.write(data))
        self.position += len(data)
