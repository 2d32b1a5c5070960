"""Reads the content of a set's files from the store's data objects."""

import hashlib
import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from trainyard_checkpoint.storage import Location
from trainyard_store import documents
from trainyard_store.file_sets import Entry, Piece

CHUNK = 1 << 20
SMALL_BYTES = 1 << 20
"""Shorter pieces share a data object, so that many small files need few requests."""
SHARED_BYTES = 8 << 20
"""A shared data object is closed once it is this long."""
THREADS = 4

Receiver = Callable[[str, Entry, Iterator[bytes]], None]
"""Takes a file's path, its entry and its content. The content raises at its end if it is damaged."""


def download(data: Location, files: dict[str, Entry], receive: Receiver) -> None:
    """Hand each file to `receive`, on several threads. Files that share a data object are read with one request."""
    groups: dict[str, list[str]] = {}
    for path, entry in files.items():
        groups.setdefault(entry.pieces[0].data if entry.pieces else "", []).append(path)

    def download_group(name: str) -> None:
        shared = (data / name).read(0, SHARED_BYTES + SMALL_BYTES) if name and len(groups[name]) > 1 else b""

        def opened(piece: Piece) -> BinaryIO:
            if piece.data == name and piece.offset + piece.length <= len(shared):
                return io.BytesIO(shared[piece.offset : piece.offset + piece.length])
            return (data / piece.data).open(piece.offset, piece.length)

        for path in groups[name]:
            receive(path, files[path], _content(data, files[path], opened))

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(download_group, groups))


def content_of(data: Location, entry: Entry) -> Iterator[bytes]:
    """Yield one file's content. This raises at the end of a piece that is damaged."""
    return _content(data, entry, lambda piece: (data / piece.data).open(piece.offset, piece.length))


def _content(data: Location, entry: Entry, opened: Callable[[Piece], BinaryIO]) -> Iterator[bytes]:
    for piece in entry.pieces:
        digest = hashlib.sha256()
        with opened(piece) as stream:
            while chunk := stream.read(CHUNK):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != piece.sha256:
            raise documents.damaged(data / piece.data, "its checksum is wrong")
