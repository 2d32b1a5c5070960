"""HugeCTR's file list: a count, then one path or URI a line."""

import re
from collections.abc import Iterator
from pathlib import Path

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import INVALID_DATA, INVALID_PARAMETERS, NOT_FOUND
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_checkpoint.storage.https import WebAddress
from trainyard_trainers.formats.text import PADDING, decode

MAX_BYTES = 16 << 20
MAX_PATH = 4096
COUNT = re.compile(r"[0-9]{1,9}")
FORM = "A file list has the number of files, then one path or URI a line"


def folder_of(file: Location) -> Location:
    if isinstance(file, WebAddress):
        return WebAddress(file.address.rpartition("/")[0], file.query)
    return locate(file.uri.rpartition("/")[0] or "/")


def name_of(file: Location) -> str:
    return file.uri.rpartition("/")[2]


def read_file_list(file: Location) -> list[Location]:
    data = file.read(0, MAX_BYTES + 1)
    text = decode(data)
    if re.search(r"[\0-\x08]|(\t[^\t\n]+){8}|(,[^,\n]+){20}", text[:4096]):
        message = "is neither Parquet nor a file list. Raw Criteo text needs python -m trainyard_trainers.clicks.criteo"
        raise JobError(INVALID_DATA, f"{file} {message}")
    if len(data) > MAX_BYTES:
        raise JobError(INVALID_DATA, f"{file} is not Parquet, and a file list has {MAX_BYTES:,} bytes at most. {FORM}")
    bases: dict[bool, Location] = {}
    files = []
    for number, path in enumerate(_paths(file, text), 1):
        if "\0" in path or ("://" not in path and len(path) > MAX_PATH):
            message = f"{file}: path {number} holds a zero byte or has over {MAX_PATH:,} characters"
            raise JobError(INVALID_DATA, f"{message}. {FORM}")
        if "\N{REPLACEMENT CHARACTER}" in path:
            raise JobError(INVALID_DATA, f"{file}: path {number} is neither UTF-8 nor UTF-16. Save the list as UTF-8")
        if "://" in path:
            files.append(_located(file, number, path))
            continue
        absolute = path.startswith("/")
        if absolute not in bases:
            bases[absolute] = _base(file, path)
        files.append(_under(bases[absolute], path))
    return files


def _located(file: Location, number: int, uri: str) -> Location:
    try:
        return locate(uri)
    except JobError as error:
        raise JobError(error.reason, f"{file}: path {number}: {error.message[:300]}") from None


def _paths(file: Location, text: str) -> list[str]:
    lines = [line.strip(PADDING + ",;").strip("\"'") for line in text.splitlines()]
    lines = [line if "://" in line else line.replace("\\", "/") for line in lines if line and line[0] != "#"]
    # Above the count there may be a title, but not a file.
    for index, line in enumerate(lines):
        if COUNT.fullmatch(line):
            lines = lines[index + 1 :]
            if int(line) != len(lines):
                raise JobError(INVALID_DATA, f"{file} announces {int(line)} files, but names {len(lines)}. {FORM}")
            break
        if "://" in line or ".parq" in line.lower():
            break
    if not lines:
        raise JobError(INVALID_DATA, f"{file} names no files. {FORM}")
    return lines


def _base(file: Location, path: str) -> Location:
    """Return the folder from which the list's paths start: the first candidate that holds `path`."""
    tried = []
    for base in dict.fromkeys(_bases(folder_of(file), path)):
        candidate = _under(base, path)
        try:
            candidate.size()
        except JobError as error:
            if error.reason not in (NOT_FOUND, INVALID_PARAMETERS):  # the second for a folder, or too long a name
                raise
            tried.append(candidate.uri)
        else:
            return base
    raise JobError(NOT_FOUND, f"{file} names {path[:200]}, but there is no file {' or '.join(tried)[:600]}. {FORM}")


def _bases(folder: Location, path: str) -> Iterator[Location]:
    if path.startswith("/"):
        if root := re.match(r"(?!http)\w+://[^/]*", folder.uri):
            yield locate(f"{root[0]}/")
        yield LocalPath(Path("/"))
        return
    yield folder
    # HugeCTR's paths start at its working directory: data/file_list.txt names ./data/train/gen_0.parquet.
    parts, own = [part for part in path.split("/") if part not in ("", ".")], folder.uri.split("/")
    for depth in range(1, len(parts)):
        if own[-depth:] == parts[:depth] and own[-depth - 1 : -depth] != [""]:
            yield _under(folder, "../" * depth)
    yield LocalPath(Path.cwd())


def _under(folder: Location, path: str) -> Location:
    for part in path.split("/"):
        if part not in ("", "."):
            folder = folder_of(folder) if part == ".." else folder / part
    return folder
