"""Packing a folder into a tar.gz whose bytes depend only on the files' names, contents and exec bits."""

import gzip
import hashlib
import stat
import tarfile
from typing import IO

from trainyard.client.code.folder import Contents, Entry
from trainyard.client.errors import TrainyardError

MTIME = 946_684_800  # 2000: pip cannot build a wheel from files older than 1980


class Overflow(Exception):
    """The archive outgrew its limit, and the rest of the folder was not read."""


class Archive:
    """A file that counts and hashes the bytes written to it, and raises Overflow past a limit."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self.file, self.size = file, 0
        self._limit, self._hash = limit, hashlib.sha256()

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def write(self, data: bytes) -> int:
        self.size += len(data)
        if self.size > self._limit:
            raise Overflow
        self._hash.update(data)
        return self.file.write(data)

    def flush(self) -> None:
        self.file.flush()


def pack(contents: Contents, file: IO[bytes], limit: int) -> Archive:
    archive = Archive(file, limit)
    with (
        gzip.GzipFile("", "wb", 6, archive, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8") as tar,
    ):
        for entry in contents.entries:
            header = _header(entry)
            if not header.isfile():
                tar.addfile(header)
                continue
            try:
                with open(contents.folder / entry.name, "rb") as source:
                    tar.addfile(header, source)
            except OSError as error:
                raise TrainyardError(f"cannot pack {entry.name}: {error.strerror or 'it changed meanwhile'}") from None
    file.seek(0)
    return archive


def _header(entry: Entry) -> tarfile.TarInfo:
    header = tarfile.TarInfo(entry.name)
    header.mtime, header.size, header.mode = MTIME, entry.size, 0o755 if entry.mode & stat.S_IXUSR else 0o644
    if entry.link:
        header.type, header.linkname = tarfile.SYMTYPE, entry.link
    elif stat.S_ISDIR(entry.mode):
        header.type = tarfile.DIRTYPE
    return header
