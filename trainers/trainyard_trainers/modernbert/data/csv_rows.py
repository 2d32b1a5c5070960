"""Streaming the rows of a CSV or TSV file, whose cells may hold quoted line breaks."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import TextIO

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.formats.text import PADDING, open_text

NAME = re.compile(r".*\.(csv|tsv)(\.gz)?", re.IGNORECASE)
DELIMITERS = ",\t;|"
MAX_ROW_CHARACTERS = 1 << 24
QUOTING = "Put quotes around each text that holds a separator, a quote or a line break, and double the quotes inside it"


def is_csv(file: Location) -> bool:
    """Return whether the file is named as a table. A file that begins as JSON is JSON, whatever its name."""
    if not NAME.fullmatch(file.uri):
        return False
    with open_text(file) as stream:
        return not stream.read(1024).lstrip(PADDING).startswith(("{", "["))


def csv_rows(file: Location, column: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the header's names and then each row's cells, with the line on which each begins.

    The separator is the one that gives the header this column. A row of another width is refused, since an unquoted
    separator or line break would otherwise cut its text in silence.
    """
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    with open_text(file, newline="") as stream:
        lines = _Lines(stream)
        try:
            yield from _rows(lines, column, "\t" if file.uri.lower().endswith((".tsv", ".tsv.gz")) else ",")
        except csv.Error as error:
            raise JobError(INVALID_DATA, f"{file}: line {lines.row_start} {_explain(error)}") from None


class _Lines:
    """A stream's lines, counted so that no row can fill the memory."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._count = stream, 0
        self.begin_row()

    def begin_row(self) -> None:
        self.row_start, self._room = self._count + 1, MAX_ROW_CHARACTERS

    def __iter__(self) -> Iterator[str]:
        while line := self._stream.readline(self._room + 1):
            self._count, self._room = self._count + 1, self._room - len(line)
            if self._room < 0:
                raise _RowError(f"begins a row of over {MAX_ROW_CHARACTERS:,} characters. Split it, or close its quote")
            yield line


class _RowError(csv.Error):
    """A fault in a row that the csv module accepts. In a message, the error's text follows the line's number."""


def _rows(lines: _Lines, column: str, usual_delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for first in lines:
        if first.strip(PADDING + DELIMITERS):
            break
        lines.begin_row()
    else:
        return
    delimiter = _delimiter(first, column, usual_delimiter)
    reader = csv.reader(itertools.chain([first], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    header = _names(next(reader))
    yield lines.row_start, header
    lines.begin_row()
    for cells in reader:
        names = _names(cells)
        if len(cells) != len(header):
            if any(names):
                raise _RowError(f"has {len(cells)} cell(s), but the header has {len(header)}. {QUOTING}")
        elif names != header:  # files that were joined repeat their header
            yield lines.row_start, cells
        lines.begin_row()


def _delimiter(header: str, column: str, usual: str) -> str:
    def fit(delimiter: str) -> tuple[bool, int]:
        names = _names(next(csv.reader([header], delimiter=delimiter, skipinitialspace=True)))
        return column.strip().casefold() in map(str.casefold, names), len(names)

    return max(usual + DELIMITERS, key=fit)


def _names(cells: list[str]) -> list[str]:
    return [cell.strip(PADDING) for cell in cells]


def _explain(error: csv.Error) -> str:
    if isinstance(error, _RowError):
        return str(error)
    return f"is truncated, or has a quote that does not end its cell. {QUOTING}"
