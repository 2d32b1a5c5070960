"""Uploads files' content into data objects, and returns their entries."""

import hashlib
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from trainyard_checkpoint.storage import Location
from trainyard_store.file_sets import Entry, Piece
from trainyard_store.pieces import CHUNK, SHARED_BYTES, SMALL_BYTES
from trainyard_uploader.artifacts.tree import Stat

THREADS = 2
"""Files that go up at once. On S3 each holds 64 MiB of parts."""
MAX_COMPARED_BYTES = 256 << 20
"""A longer file that has been written anew goes up without being read twice."""


class Changed(Exception):
    """The file is not the one that was scanned any more, or the upload is not wanted any more."""


class Source(NamedTuple):
    stat: Stat
    open: Callable[[], int]
    """Returns a new descriptor of the file."""
    earlier: tuple[Piece, ...] = ()
    """Pieces of an earlier version that may be used again."""
    is_log: bool = False


class Upload:
    def __init__(self, data: Location, attempt: int, node: int, wanted: Callable[[], bool] = lambda: True) -> None:
        self._data, self._attempt, self._node, self._wanted = data, attempt, node, wanted
        self._lock = threading.Lock()
        self._shared_name, self._shared = self._new_name(), bytearray()
        self.written: set[str] = set()
        """The names of the data objects that have been written."""

    def run(self, sources: dict[str, Source]) -> dict[str, Entry]:
        """Return the entries of those files that stayed as they were while they were read."""
        with ThreadPoolExecutor(THREADS) as threads:
            entries = dict(zip(sources, threads.map(self._entry, sources.values()), strict=True))
        self._close_shared()
        return {path: entry for path, entry in entries.items() if entry}

    def _entry(self, source: Source) -> Entry | None:
        stat = source.stat
        try:
            pieces = self._pieces(source) if stat.kind == "file" else ()
        except Changed:
            return None
        return Entry(stat.kind, self._attempt, self._node, pieces, stat.mode, stat.modified, stat.target)

    def _pieces(self, source: Source) -> tuple[Piece, ...]:
        with open(source.open(), "rb", buffering=0) as file:
            kept = self._reusable(file.fileno(), source)
            start = sum(piece.length for piece in kept)
            if source.stat.size - start >= SMALL_BYTES:
                kept += (self._upload_alone(file.fileno(), source, start),)
            elif source.stat.size > start:
                kept += (self._share(b"".join(self._chunks(file.fileno(), start, source.stat.size))),)
            now = os.fstat(file.fileno())
        if now.st_ino != source.stat.inode or not (source.is_log or now.st_mtime_ns == source.stat.modified):
            raise Changed
        return kept

    def _reusable(self, descriptor: int, source: Source) -> tuple[Piece, ...]:
        """Return the earlier pieces with which the file still begins.

        A log gives up its short last pieces, which go up again with its new lines. So it has few pieces at any length.
        """
        pieces, size = list(source.earlier), source.stat.size
        known = sum(piece.length for piece in pieces)
        if known > size or (not source.is_log and (known != size or size > MAX_COMPARED_BYTES)):
            return ()
        while pieces and known < size and pieces[-1].length <= size - known:
            known -= pieces.pop().length
        end = known
        for piece in reversed(pieces):
            if source.is_log and known - end + piece.length > MAX_COMPARED_BYTES:
                break
            digest = hashlib.sha256()
            for chunk in self._chunks(descriptor, end - piece.length, end):
                digest.update(chunk)
            if digest.hexdigest() != piece.sha256:
                return ()
            end -= piece.length
        return tuple(pieces)

    def _upload_alone(self, descriptor: int, source: Source, start: int) -> Piece:
        name, digest = self._new_name(), hashlib.sha256()
        with (self._data / name).create() as stream:
            for chunk in self._chunks(descriptor, start, source.stat.size):
                if not source.is_log and os.fstat(descriptor).st_mtime_ns != source.stat.modified:
                    raise Changed
                digest.update(chunk)
                stream.write(chunk)
        self.written.add(name)
        return Piece(name, 0, source.stat.size - start, digest.hexdigest())

    def _share(self, content: bytes) -> Piece:
        with self._lock:
            piece = Piece(self._shared_name, len(self._shared), len(content), hashlib.sha256(content).hexdigest())
            self._shared += content
            if len(self._shared) >= SHARED_BYTES:
                self._close_shared()
            return piece

    def _close_shared(self) -> None:
        if self._shared:
            (self._data / self._shared_name).write(bytes(self._shared))
            self.written.add(self._shared_name)
            self._shared_name, self._shared = self._new_name(), bytearray()

    def _chunks(self, descriptor: int, start: int, end: int) -> Iterator[bytes]:
        while start < end:
            if not self._wanted() or not (chunk := os.pread(descriptor, min(CHUNK, end - start), start)):
                raise Changed
            start += len(chunk)
            yield chunk

    def _new_name(self) -> str:
        return f"{self._attempt}/{self._node}-{secrets.token_hex(12)}"
