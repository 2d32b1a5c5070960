"""Which files a location stands for: a folder, one Parquet file, or a file list."""

import re
from typing import NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import ACCESS_DENIED, NOT_FOUND
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_trainers.clicks.reading.file_list import folder_of, read_file_list
from trainyard_trainers.formats.parquet import MAGIC
from trainyard_trainers.formats.text import listed

SUFFIXES = (".parquet", ".parq", ".pq")
HIVE_PART = re.compile(r"(part|\d)[^.]*\d[^.]*")


class Listing(NamedTuple):
    files: list[Location]
    metadata_folders: list[Location]
    """Where _metadata.json may lie, best first."""
    needs_metadata: bool = False


def list_files(location: Location) -> Listing:
    names = _names(location)
    if names or (isinstance(location, LocalPath) and location.path.is_dir()):
        files = _parquet_in(location, names)
        if not files:
            message = f"{location} has no Parquet files; it holds {listed(names) or 'nothing'}"
            raise JobError(NOT_FOUND, f"{message}. Name a folder of Parquet files, one such file, or a file list")
        return Listing(files, [folder_of(files[0]), location])
    if location.uri.lower().endswith(SUFFIXES) or location.read(0, len(MAGIC)) == MAGIC:
        return Listing([location], [folder_of(location)])
    files, beside = read_file_list(location), folder_of(location)
    return Listing(files, [folder_of(files[0]), beside, beside / "train", beside / "val"], needs_metadata=True)


def _names(location: Location) -> list[str]:
    try:
        return location.names()
    except JobError as error:
        if error.reason != ACCESS_DENIED:
            raise
        try:
            location.size()  # a file can be read without the right to list
        except JobError as reading:
            raise (reading if location.uri.lower().endswith((*SUFFIXES, ".txt")) else error) from None
        return []


def _parquet_in(folder: Location, names: list[str]) -> list[Location]:
    files = []
    for name in sorted(names, key=_by_number):
        if name.startswith(("_", ".")) or name.endswith("$folder$"):
            continue
        if name.lower().endswith(SUFFIXES):
            files.append(folder / name)
        elif "=" in name:  # a partition, such as day=3
            files += _parquet_in(folder / name, (folder / name).names())
        elif HIVE_PART.fullmatch(name):
            files.append(folder / name)
    return files


def _by_number(name: str) -> list[str | int]:
    """Return a sort key under which gen_2 comes before gen_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
