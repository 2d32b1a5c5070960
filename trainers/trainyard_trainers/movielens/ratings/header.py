"""Finding the separator and the columns of a text file of ratings, from its first lines."""

import csv
import json
import re
from typing import NamedTuple

from trainyard_checkpoint.storage import Location
from trainyard_trainers.formats.text import PADDING
from trainyard_trainers.formats.unpacking import GZIP_MAGIC
from trainyard_trainers.movielens.ratings.cells import DECIMAL, bare
from trainyard_trainers.movielens.ratings.rows import COLUMNS, find_columns, invalid, plain, shown

HEAD_BYTES = 64 << 10
DELIMITERS = (",", ";", "\t", "|", " ", "::")
UNIT_SEPARATOR = "\x1f"
GROUPLENS_NAMES = [*COLUMNS, "timestamp"]
GROUPLENS_DELIMITERS = ("::", "\t")
"""The separators of MovieLens 1M and 10M, and of 100K. Their files have no header."""
LINE = re.compile(r"[^\r\n]+")
OTHER_FORMATS = {
    GZIP_MAGIC: "is gzipped. Unpack it, so that tasks can read its parts at once",
    b"PK\x03\x04": "is a zip archive or a workbook. Unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook. Save it as CSV",
}


class Header(NamedTuple):
    encoding: str
    delimiter: str
    names: list[str]
    places: list[int]
    """The places of the user's, the movie's and the rating's column."""
    heading: str
    """The file's text up to the end of the header, with any titles. It is empty if the file has no header."""


def read_header(file: Location, head: bytes) -> Header:
    """Find the header: the first line that names the most columns, after any titles. GroupLens's rows need none."""
    for magic, problem in OTHER_FORMATS.items():
        if head.startswith(magic):
            raise invalid(f"{file} {problem}")
    encoding = json.detect_encoding(head)
    text = head.decode(encoding, "replace")
    lines = [line for line in LINE.finditer(text) if line[0].strip(PADDING + "".join(DELIMITERS))]
    if not lines:
        raise invalid(f"{file} is empty. It needs a header with {', '.join(COLUMNS)}, and a line for each rating")
    readings = [(line, delimiter, _cells(line[0], delimiter)) for line in lines[:100] for delimiter in DELIMITERS]
    line, delimiter, names = max(readings, key=lambda reading: _likeness(reading[2]))
    if not _likeness(names):
        for separator in GROUPLENS_DELIMITERS:
            if _is_grouplens_row(_cells(lines[0][0].rstrip(PADDING), separator)):
                return Header(encoding, separator, GROUPLENS_NAMES, [0, 1, 2], "")
        advice = f"Add a header with {', '.join(COLUMNS)}. Only ratings.dat and u.data, as published, need none"
        raise invalid(f"{file} has no column {COLUMNS[0]}: its columns are {shown(names)}. {advice}")
    return Header(encoding, delimiter, names, find_columns(names, file), text[: line.end()])


def with_short_delimiter(text: str, delimiter: str) -> tuple[str, str]:
    """Return the text and its delimiter in a form for CSV readers, which take a delimiter of one character only."""
    return (text, delimiter) if len(delimiter) == 1 else (text.replace(delimiter, UNIT_SEPARATOR), UNIT_SEPARATOR)


def _is_grouplens_row(cells: list[str]) -> bool:
    """Return whether the cells are a user, a movie, a rating and a timestamp.

    A third number over 100 is no rating, so such a file has its columns in another order.
    """
    numbers = [bare(cell).replace(",", ".") for cell in cells]
    return len(numbers) == len(GROUPLENS_NAMES) and all(map(DECIMAL.fullmatch, numbers)) and float(numbers[2]) <= 100


def _cells(line: str, delimiter: str) -> list[str]:
    line, delimiter = with_short_delimiter(line, delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _likeness(names: list[str]) -> int:
    return len({*map(plain, names)} & {*map(plain, COLUMNS)})
