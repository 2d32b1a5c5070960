"""Unpacks a tar or zip archive so that nothing lands, or points, outside its folder."""

import contextlib
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from trainyard_agent import JobError

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
MAX_BYTES = 4 * 2**30
MAX_ENTRIES = 100_000
MAX_PATH = 4096
MAX_HEADER_BYTES = 2**20
EXTENSIONS = (b"L", b"K", b"x", b"X", b"g")
"""The types of tar header that describe other entries: GNU's long names and links, and PAX."""
INVALID, TOO_LARGE = "CodeInvalid", "CodeTooLarge"
ADVICE = "Keep data out of the code, or put the code in an image"
DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    OverflowError,
)


@dataclass(frozen=True)
class Entry:
    """One member of an archive. It is a folder if it has no content, link or original."""

    name: str
    size: int = 0
    executable: bool = False
    content: IO[bytes] | None = None
    link: str | None = None
    original: str | None = None
    """The earlier entry of which this is a hard link."""


class _Header(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        """Refuse a long name or a PAX header that is too large. tarfile would read one of any size into memory."""
        if self.size < 0 or (self.type in EXTENSIONS and self.size > MAX_HEADER_BYTES):
            raise ValueError(f"the header {self.name!r} claims {self.size:,} bytes")
        member: tarfile.TarInfo = super()._proc_member(tar)  # type: ignore[misc]
        return member


def set_mode(path: Path, executable: bool = False) -> None:
    with path.open("rb") as file:
        path.chmod(0o775 if executable or file.read(2) == b"#!" else 0o664)


def unpack(archive: IO[bytes], folder: Path, source: str) -> None:
    folder = folder.resolve()
    try:
        links = _write(_entries(archive), folder, source)
        for entry in links:  # last, so that no file is written through one
            path = _inside(folder, entry.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(entry.link or "")
        for entry in links:
            if not Path(os.path.realpath(folder / entry.name)).is_relative_to(folder):
                raise ValueError(f"the link {entry.name!r} leads out of the working directory. Pack its target instead")
    except (ValueError, *DAMAGE) as error:
        raise JobError(INVALID, f"{source} cannot be unpacked: {str(error)[:500]}") from error


def _write(entries: Iterator[Entry], folder: Path, source: str) -> list[Entry]:
    """Write the files and folders, and return the symbolic links, which are still to be made."""
    links: dict[Path, Entry] = {}
    size = 0
    for count, entry in enumerate(entries, start=1):
        path = _inside(folder, entry.name)
        original = None if entry.original is None else _inside(folder, entry.original)
        if original and (symbolic := links.get(original)):
            original, entry = None, Entry(entry.name, link=symbolic.link)
        size += original.stat().st_size if original else entry.size
        if size > MAX_BYTES or count > MAX_ENTRIES:
            raise JobError(TOO_LARGE, f"{source} holds more than 4 GiB or {MAX_ENTRIES:,} files. {ADVICE}")
        if entry.link is not None:
            links[path] = entry
        elif original == path:  # tar stores a file that was named twice as a link to itself
            continue
        elif content := original.open("rb") if original else entry.content:
            path.parent.mkdir(parents=True, exist_ok=True)
            with content, path.open("wb") as file:
                shutil.copyfileobj(content, file)
            set_mode(path, entry.executable)
        else:
            path.mkdir(parents=True, exist_ok=True)
    return list(links.values())


def _inside(folder: Path, name: str) -> Path:
    if len(name) > MAX_PATH:
        raise ValueError(f"the name {name[:100]!r}... is longer than {MAX_PATH:,} characters")
    path = folder / name
    plain = not name.startswith("/") and ".." not in PurePosixPath(name).parts
    if not plain or (path != folder and not Path(os.path.realpath(path.parent)).is_relative_to(folder)):
        raise ValueError(f"{name!r} lies outside the working directory. Pack the folder from within")
    return path


def _entries(archive: IO[bytes]) -> Iterator[Entry]:
    archive.seek(0)
    with contextlib.suppress(tarfile.TarError):
        return _tar_entries(tarfile.open(fileobj=archive, tarinfo=_Header))
    if zipfile.is_zipfile(archive):
        return _zip_entries(archive)
    raise ValueError("it is neither a zip archive nor a tar archive that is plain or packed by gzip, bzip2 or xz")


def _tar_entries(tar: tarfile.TarFile) -> Iterator[Entry]:
    with tar:
        for member in tar:
            executable = bool(member.mode & 0o100)
            if member.issym():
                yield Entry(member.name, link=member.linkname)
            elif member.islnk():  # tarfile would search the archive, and decompress it anew, for each
                yield Entry(member.name, executable=executable, original=member.linkname)
            elif member.isdir():
                yield Entry(member.name)
            elif member.isfile() and member.size >= 0:
                yield Entry(member.name, member.size, executable, tar.extractfile(member))
            else:
                raise ValueError(f"{member.name!r} is neither a file, a folder nor a link")
        # tarfile takes a damaged header for the end, and stops short of the compression's checksum.
        assert tar.fileobj
        tar.fileobj.seek(tar.offset)
        if any(tar.fileobj.read(tarfile.BLOCKSIZE)):
            raise ValueError(f"the header at byte {tar.offset:,} is damaged")
        padded = (EOFError,) if isinstance(tar.fileobj, lzma.LZMAFile) else ()  # lzma takes padding for a cut stream
        with contextlib.suppress(*padded):
            tar.fileobj.read(MAX_HEADER_BYTES)


def _zip_entries(archive: IO[bytes]) -> Iterator[Entry]:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            mode = member.external_attr >> 16
            name = member.filename.replace("\\", "/") if member.create_system == 0 else member.filename  # from Windows
            if name.endswith("/"):
                yield Entry(name)
            elif stat.S_ISLNK(mode):
                yield Entry(name, link=os.fsdecode(zipped.open(member).read(MAX_PATH)))
            else:
                yield Entry(name, member.file_size, bool(mode & 0o100), zipped.open(member))
