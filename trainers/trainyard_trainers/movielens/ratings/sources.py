"""Finding the pieces that tasks read, from `data` and `evalData`. Only headers and footers are read here."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import ACCESS_DENIED, INVALID_PARAMETERS, NOT_FOUND
from trainyard_checkpoint.storage.https import WebAddress
from trainyard_trainers.formats.parquet import MAGIC
from trainyard_trainers.formats.text import listed
from trainyard_trainers.movielens.ratings.header import HEAD_BYTES, read_header
from trainyard_trainers.movielens.ratings.lines import pieces_of_text
from trainyard_trainers.movielens.ratings.parquet import pieces_of_parquet
from trainyard_trainers.movielens.ratings.rows import Piece

RAW_FILE = "ratings.csv"
OLDER_RAW_FILES = ("ratings.dat", "u.data")
"""The ratings of MovieLens 1M and 10M, and of 100K."""
TRAINING_NAMES = ("train", "training")
VALIDATION_NAMES = ("eval", "val", "valid", "validation")
PARQUET, TEXT = (".parquet", ".parq", ".pq"), (".csv", ".tsv")
SUFFIXES = ("", *PARQUET, *TEXT)


class Source(NamedTuple):
    location: Location
    files: list[Location]

    def pieces(self, share: Callable[[Location], Location] = lambda file: file) -> list[Piece]:
        """Divide the files into pieces. `share` turns each file into one that the tasks can reach."""
        with ThreadPoolExecutor(8) as pool:
            return [piece for found in pool.map(lambda file: pieces_of(share(file)), self.files) for piece in found]


class Sources(NamedTuple):
    training: Source
    validation: Source | None
    """If this is None, a share of the training rows is held out."""


def find_sources(data: Location, eval_data: Location | None = None) -> Sources:
    training = _child(data, TRAINING_NAMES)
    if eval_data is not None:
        validation: Location | None = _child(eval_data, VALIDATION_NAMES) or eval_data
    else:
        validation = training and _child(data, VALIDATION_NAMES)
    return Sources(_source(training or data), _source(validation) if validation else None)


def pieces_of(file: Location) -> list[Piece]:
    head = file.read(0, HEAD_BYTES)
    if head.startswith(MAGIC) or file.uri.lower().endswith(PARQUET):
        return [*pieces_of_parquet(file)]
    return [*pieces_of_text(file, read_header(file, head))]


def _source(location: Location) -> Source:
    if isinstance(location, WebAddress):  # a server may answer for a folder with a page, so the name must tell
        is_file = location.uri.lower().endswith(PARQUET + TEXT + OLDER_RAW_FILES)
        return Source(location, [location if is_file else location / RAW_FILE])
    if not (names := _names(location)):
        try:
            location.size()
        except JobError as error:
            if error.reason in (NOT_FOUND, INVALID_PARAMETERS):  # the second for an empty folder
                raise JobError(NOT_FOUND, f"{location}: no such file, and no files under it. Check the name") from None
            raise
        return Source(location, [location])
    raw = [name for name in names if name.lower() == RAW_FILE]
    parquet = [name for name in names if name.lower().endswith(PARQUET)]
    text = [name for name in names if name.lower().endswith(TEXT)]
    older = [name for name in names if name.lower() in OLDER_RAW_FILES]
    if not (chosen := raw[:1] or parquet or text or older[:1]):
        message = f"{location} holds no Parquet or CSV files, no {' or '.join(OLDER_RAW_FILES)} and no folder train"
        raise JobError(NOT_FOUND, f"{message}, only {listed(names)}. Name the file or its folder")
    return Source(location, [location / name for name in chosen])


def _child(folder: Location, stems: tuple[str, ...]) -> Location | None:
    names = {name.lower(): name for name in _names(folder)}
    return next((folder / names[stem + end] for stem in stems for end in SUFFIXES if stem + end in names), None)


def _names(folder: Location) -> list[str]:
    """Return a folder's visible names. A file has none, even where listing is not allowed."""
    if isinstance(folder, WebAddress):
        return []
    try:
        return [name for name in folder.names() if not name.startswith((".", "_"))]
    except JobError as error:
        if error.reason == ACCESS_DENIED:
            with contextlib.suppress(JobError):
                folder.size()
                return []
        raise
