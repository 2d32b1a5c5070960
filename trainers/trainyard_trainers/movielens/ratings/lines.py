"""Reading a ratings.csv, ratings.dat or u.data in ranges of bytes, which tasks can read in parallel."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.csv

from trainyard_checkpoint.storage import Location
from trainyard_trainers.movielens.ratings.cells import LARGEST_RATING, bare, parse_id, parse_rating
from trainyard_trainers.movielens.ratings.header import Header, with_short_delimiter
from trainyard_trainers.movielens.ratings.rows import COLUMNS, Ratings, invalid, plain

CHARACTER_BYTES = 4
"""The most that one character takes, in any encoding."""
PIECE_BYTES = 16 << 20
"""A multiple of CHARACTER_BYTES, so that no piece starts inside a code unit."""
MAX_LINE_BYTES = 64 << 10
LINE_BREAK = re.compile(r"\r\n?|\n")
TYPES = (pa.int64(), pa.int64(), pa.float64())

T = TypeVar("T")


@dataclass(frozen=True)
class Lines:
    """The lines that follow a line break between the bytes `start` and `stop`.

    The piece that starts at 0 holds the header and leaves it out. With no header, it has the file's first line too.
    """

    file: Location
    header: Header
    start: int
    stop: int

    def read(self) -> Ratings:
        decoder = codecs.getincrementaldecoder(self.header.encoding)("replace")
        if self.start:
            decoder.decode(self.file.read(0, CHARACTER_BYTES))  # the file's start tells the decoder the byte order
        size = self.stop - self.start
        data = self.file.read(self.start, size + MAX_LINE_BYTES)
        within, beyond = decoder.decode(data[:size]), decoder.decode(data[size:], final=True)
        last = _line_end(beyond)
        if last == len(beyond) and len(data) == size + MAX_LINE_BYTES:
            raise invalid(f"{self.file} has a line of {MAX_LINE_BYTES:,} bytes or more. Check that it is a CSV file")
        within = within[_line_end(within) if self.start else len(self.header.heading) :]
        text = within and within + beyond[:last]
        return parse_quickly(text, self.header) or self._parse(text, within)

    def _parse(self, text: str, within: str) -> Ratings:
        text, delimiter = with_short_delimiter(text, self.header.delimiter)
        # The blank line at the end is a row of its own, unless an open quote swallows it.
        lines = [*io.StringIO(text, newline=""), "\n"]
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        width = max(place for place, name in enumerate(self.header.names) if name) + 1
        rows, line = [], 1
        try:
            for cells in reader:
                if cells and reader.line_num == len(lines):
                    raise ValueError("a quote is never closed. Close it, and keep line breaks out of cells")
                if row := _parse_row(cells, self.header.places, width):
                    rows.append(row)
                line = reader.line_num + 1
        except (ValueError, csv.Error) as error:
            raise invalid(f"{self.file}, line {self._lines_before(within) + line}: {error}") from None
        table = np.array(rows, [("user", np.int64), ("movie", np.int64), ("rating", np.float32)])
        return Ratings(table["user"].copy(), table["movie"].copy(), table["rating"].copy())

    def _lines_before(self, within: str) -> int:
        """Count the file's line breaks before `within`, which is the text from this piece's first row to `stop`."""
        with io.TextIOWrapper(self.file.open(0, self.stop), self.header.encoding, "replace") as stream:
            breaks = sum(part.count("\n") for part in iter(lambda: stream.read(PIECE_BYTES), ""))
        return breaks - len(LINE_BREAK.findall(within))


def pieces_of_text(file: Location, header: Header) -> list[Lines]:
    """Divide a file into pieces of PIECE_BYTES. The first one holds the whole header."""
    size, heading_bytes = file.size(), len(header.heading.encode(header.encoding))
    bounds = [0, *(bound for bound in range(PIECE_BYTES, size, PIECE_BYTES) if bound >= heading_bytes), size]
    return [Lines(file, header, start, stop) for start, stop in itertools.pairwise(bounds)]


def _line_end(text: str) -> int:
    return found.start() if (found := LINE_BREAK.search(text)) else len(text)


def parse_quickly(text: str, header: Header) -> Ratings | None:
    """Parse the text with Arrow. Return None if any line is unusual or wrong, so that the careful parser takes over."""
    names = [str(place) for place in range(len(header.names))]
    types = {names[place]: kind for place, kind in zip(header.places, TYPES, strict=True)}
    if any(not bare(name) for name in header.names) or "0x" in text or "0X" in text:
        return None  # a nameless column must be empty, and Arrow takes hexadecimal for a number
    if text.count('"') % 2:
        return None  # Arrow would take the rest of the text for that cell
    text, delimiter = with_short_delimiter(text, header.delimiter)
    for point in ".,":
        with contextlib.suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=[], decimal_point=point
                ),
            )
            users, movies, values = (column.to_numpy() for column in table.columns)
            return Ratings(users, movies, values.astype(np.float32)) if np.all(abs(values) <= LARGEST_RATING) else None
    return None


def _parse_row(row: list[str], places: list[int], width: int) -> tuple[int, int, float] | None:
    """Return a row's user, movie and rating. A blank row gives None, and so does a header that joined files repeat."""
    cells = [bare(cell) for cell in row]
    if not any(cells):
        return None
    if len(cells) < width or any(cells[width:]):
        advice = "Correct it. Decimal commas need quotes, or semicolons between the cells"
        raise ValueError(f"it has {len(cells)} cell(s), but the file has {width} columns. {advice}")
    user, movie, rating = (cells[place] for place in places)
    if not user.isdigit() and [*map(plain, (user, movie, rating))] == [*map(plain, COLUMNS)]:
        return None
    return _cell("userId", user, parse_id), _cell("movieId", movie, parse_id), _cell("rating", rating, parse_rating)


def _cell(column: str, cell: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(cell)
    except ValueError as error:
        raise ValueError(f"{column} {cell[:40]!r} {error}") from None
