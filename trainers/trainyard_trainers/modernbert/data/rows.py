"""The texts or the token ids in a file of any format."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.formats.parquet import MAGIC, Footer, decoding
from trainyard_trainers.formats.text import listed
from trainyard_trainers.modernbert.data.csv_rows import csv_rows, is_csv
from trainyard_trainers.modernbert.data.json_rows import json_rows

IDS, MASK = "input_ids", "attention_mask"
PARQUET_BATCH = 64


class Row(NamedTuple):
    place: str
    """The file and the line or row, for messages."""
    content: str | list[Any] | None
    """A text, or token ids without those that the attention mask leaves out."""


def read_rows(file: Location, column: str) -> Iterator[Row]:
    """Stream a file's rows. Parquet and JSON are told by their content, and a table by its name."""
    if file.read(0, len(MAGIC)) == MAGIC:
        return _from_parquet(file, column)
    return _from_csv(file, column) if is_csv(file) else _from_json(file, column)


def _from_parquet(file: Location, column: str) -> Iterator[Row]:
    footer = Footer.read(file)
    if not (columns := _choose(footer.schema.names, column)):
        raise _no_column(file, column, footer.schema.names)
    number = 0
    with decoding(file):
        for group in range(footer.metadata.num_row_groups):
            for batch in footer.batches(group, columns, PARQUET_BATCH):
                for cells in batch.to_pylist():
                    number += 1
                    yield _row(f"{file}: row {number}", *(cells[name] for name in columns))


def _from_json(file: Location, column: str) -> Iterator[Row]:
    """Stream the rows of a JSON file.

    Writers leave out a key whose value is null, so the column counts as missing only if no row has it.
    """
    first, found = None, False
    for line, cells in json_rows(file):
        first = first or list(cells)
        columns = _choose(cells, column)
        found = found or bool(columns)
        yield _row(f"{file}: line {line}", *(cells[name] for name in columns))
    if first is None:
        raise _empty(file)
    if not found:
        raise _no_column(file, column, first)


def _from_csv(file: Location, column: str) -> Iterator[Row]:
    """Stream a table's texts. Every cell is text, so a column of token ids cannot stand in for them."""
    rows = csv_rows(file, column)
    if (header := next(rows, None)) is None:
        raise _empty(file)
    line, names = header
    name, *_ = _choose(names, column) or [IDS]
    if name.casefold() == IDS:
        message = f"{file} has no column {column} of texts. Its header, line {line}, has: {listed(names, 12)}"
        raise JobError(INVALID_DATA, f"{message}. Set textColumn, or make the header the first line")
    if names.count(name) > 1:
        raise JobError(INVALID_DATA, f"{file} has {names.count(name)} columns named {name}. Rename all but one")
    place = names.index(name)
    for line, cells in rows:
        yield Row(f"{file}: line {line}", cells[place])


def _choose(names: Iterable[str], column: str) -> list[str]:
    """Return the name of the content's column, and of the attention mask's if there is one."""
    folded = {name.strip().casefold(): name for name in names}
    wanted = column.strip().casefold()
    if wanted != IDS and wanted in folded:
        return [column if column in names else folded[wanted]]
    return [folded[name] for name in (IDS, MASK) if name in folded] if IDS in folded else []


def _row(place: str, content: object = None, mask: object = None) -> Row:
    if isinstance(content, bytes):  # some Parquet writers do not mark their strings
        content = content.decode()
    if isinstance(content, list) and mask is not None:
        if not isinstance(mask, list) or len(mask) != len(content):
            raise JobError(INVALID_DATA, f"{place}: {MASK} is not a list as long as {IDS}. Tokenise the data again")
        content = [token for token, attended in zip(content, mask, strict=True) if attended]
    if content is None or isinstance(content, str | list):
        return Row(place, content)
    message = f"{place} holds a value of type {type(content).__name__}. Set textColumn to a column of texts"
    raise JobError(INVALID_DATA, message)


def _empty(file: Location) -> JobError:
    return JobError(INVALID_DATA, f"{file} is empty. Copy it again, or remove it")


def _no_column(file: Location, column: str, names: list[str]) -> JobError:
    message = f"{file} has no column {column} or {IDS}. It has: {listed(names, 12)}"
    return JobError(INVALID_DATA, f"{message}. Set textColumn")
