"""HugeCTR's _metadata.json: each column's role, and each file's rows."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import ACCESS_DENIED, INVALID_DATA, NOT_FOUND
from trainyard_trainers.clicks.reading.file_list import name_of
from trainyard_trainers.clicks.reading.listing import Listing
from trainyard_trainers.formats.parquet import Footer
from trainyard_trainers.formats.text import PADDING, decode

NAME = "_metadata.json"
MAX_BYTES = 64 << 20


class Metadata(NamedTuple):
    file: Location
    label: int
    dense: list[int]
    categorical: list[int]
    """Each role's columns are given by their places in a file, ascending."""
    rows: dict[str, set[int]]
    """The numbers of rows by base name. Files in different folders may share a name."""


def find_metadata(listing: Listing, footers: Sequence[Footer]) -> Metadata | None:
    """Return the first _metadata.json whose row counts agree with the files, if there is one.

    Names alone cannot decide, since the files of train and val often have the same names.
    """
    places = [folder / NAME for folder in dict.fromkeys(listing.metadata_folders)]
    obstacles = []
    for place in places:
        try:
            data = place.read(0, MAX_BYTES + 1)
        except JobError as error:
            if error.reason not in (NOT_FOUND, ACCESS_DENIED):  # with no right to list, S3 denies what is absent
                raise
            obstacles += [error] if error.reason == ACCESS_DENIED else []
            continue
        metadata = parse_metadata(place, data)
        if (contradiction := _contradiction(metadata, footers)) is None:
            return metadata
        obstacles.append(contradiction)
    if obstacles:
        raise obstacles[0]
    if listing.needs_metadata:
        message = f"a file list needs a {NAME}, and there is none at {' or '.join(map(str, places))}"
        raise JobError(NOT_FOUND, f"{message}. Put it there, or name the files' folder to have the columns inferred")
    return None


def parse_metadata(file: Location, data: bytes) -> Metadata:
    if len(data) > MAX_BYTES:
        raise JobError(INVALID_DATA, f"{file} has over {MAX_BYTES:,} bytes. Leave out its file_stats")
    try:
        document = json.loads(decode(data).strip(PADDING), object_pairs_hook=_folded)
    except (ValueError, RecursionError) as error:
        raise JobError(INVALID_DATA, f"{file} is not JSON: {error}. Correct it, or write it again") from None
    if not isinstance(document, dict):
        raise JobError(INVALID_DATA, f"{file} must be a JSON object with labels, conts and cats")
    labels, dense, categorical = (
        sorted(_number(file, role, entry, "index") for entry in _entries(file, document, role))
        for role in ("labels", "conts", "cats")
    )
    if len(labels) != 1:
        raise JobError(INVALID_DATA, f"{file} has {len(labels)} labels. The models predict exactly one")
    if repeated := [index for index, count in Counter([*labels, *dense, *categorical]).items() if count > 1]:
        raise JobError(INVALID_DATA, f"{file} uses index {repeated[0]} twice. Give each column one role")
    rows: dict[str, set[int]] = {}
    for entry in _entries(file, document, "file_stats") if document.get("file_stats") else ():
        name = re.split(r"[/\\]", str(entry.get("file_name")).strip(PADDING))[-1]
        rows.setdefault(name, set()).add(_number(file, "file_stats", entry, "num_rows"))
    return Metadata(file, labels[0], dense, categorical, rows)


def _contradiction(metadata: Metadata, footers: Sequence[Footer]) -> JobError | None:
    for footer in footers:
        stated, actual = metadata.rows.get(name_of(footer.file)), footer.metadata.num_rows
        if stated and actual not in stated:
            message = f"{footer.file} has {actual:,} rows, but {metadata.file} says {min(stated):,}"
            return JobError(INVALID_DATA, f"{message}. One of them is out of date: write it again")
    return None


def _folded(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in pairs:
        name = key.strip(PADDING).lower()
        if name in folded and folded[name] != value:
            raise ValueError(f"{key[:100]} has two values")
        folded[name] = value
    return folded


def _entries(file: Location, document: dict[str, Any], name: str) -> list[dict[str, Any]]:
    entries = document.get(name)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        example = '{"file_name": "0.parquet", "num_rows": 9}' if name == "file_stats" else '{"index": 0}'
        raise JobError(INVALID_DATA, f"{file}: {name} must be a list of objects, such as [{example}]")
    return entries


def _number(file: Location, name: str, entry: dict[str, Any], key: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18})(\.0)?", str(entry.get(key)).strip(PADDING))
    if match is None:
        found = json.dumps(entry)[:200]
        raise JobError(INVALID_DATA, f"{file}: {name} has {found}, whose {key} must be a whole number from 0")
    return int(match[1])
