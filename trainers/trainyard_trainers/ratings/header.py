"""How a CSV file was saved, judged by its first lines."""

import codecs
import csv
import re
from typing import NamedTuple

from trainyard_checkpoint.storage import Location
from trainyard_trainers.ratings.rows import COLUMNS, find_columns, invalid, plain
from trainyard_trainers.text import PADDING, encoding_of
from trainyard_trainers.unpacking import GZIP_MAGIC

HEAD_BYTES = 64 << 10
DELIMITERS = ",;\t| "
LINE = re.compile(r"[^\r\n]+")
OTHER_FORMATS = {
    GZIP_MAGIC: "is gzipped. Unpack it, so that tasks can read its parts at once",
    b"PK\x03\x04": "is a zip archive or a workbook. Unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook. Save it as CSV",
}


class Header(NamedTuple):
    encoding: str
    """One that needs no byte-order mark, so that reading can start at any line."""
    delimiter: str
    names: list[str]
    places: list[int]
    """Of the user, the movie and the rating."""
    end: int
    """The offset of the line break after it."""


def read_header(file: Location, head: bytes) -> Header:
    """The header is the first line that names the most columns. Titles may come before it."""
    for magic, problem in OTHER_FORMATS.items():
        if head.startswith(magic):
            raise invalid(f"{file} {problem}")
    encoding = _encoding(head)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"  # either keeps the length in bytes
    text = head.decode(encoding, errors)
    lines = [line for line in LINE.finditer(text) if line[0].strip(PADDING + DELIMITERS)]
    if not lines:
        raise invalid(f"{file} is empty. It needs a header with {', '.join(COLUMNS)}, and a line for each rating")
    readings = [(line, delimiter, _cells(line[0], delimiter)) for line in lines[:100] for delimiter in DELIMITERS]
    line, delimiter, names = max(readings, key=lambda reading: _likeness(reading[2]))
    return Header(
        encoding, delimiter, names, find_columns(names, file), len(text[: line.end()].encode(encoding, errors))
    )


def _encoding(head: bytes) -> str:
    encoding = encoding_of(head)
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-{'le' if head.startswith(codecs.BOM_UTF16_LE) else 'be'}"
    return encoding.removesuffix("-sig")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.lstrip("\ufeff")], delimiter=delimiter, skipinitialspace=True), [])


def _likeness(names: list[str]) -> int:
    return len({*map(plain, names)} & {*map(plain, COLUMNS)})
