"""The rows of a raw Criteo file, whatever its compression, encoding, separator and heading."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.formats.text import PADDING, open_text

DENSE, SLOTS = 13, 26
NAMES = ("label", *(f"I{n}" for n in range(1, DENSE + 1)), *(f"C{n}" for n in range(1, SLOTS + 1)))
SEPARATORS = "\t,;|"
CELL_PADDING = PADDING + "\"'"
BLANK = CELL_PADDING + SEPARATORS
HEADING_LINES = 20
MAX_LINE = 1 << 14
VALUE = re.compile(r"(?<!\w)(?:[0-9]+|[0-9a-fA-F]{8})(?!\w)")
COMMENT = re.compile(r"#(?!N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")  # a spreadsheet's errors are cells
FORM = f"A row has a label, {DENSE} counts and {SLOTS} hexadecimal keys, with a separator for each empty cell too"


class Line(NamedTuple):
    file: Location
    number: int
    text: str
    """The 40 cells in the standard order, between tabs."""


def read_lines(file: Location) -> Iterator[Line]:
    lines = _filled_lines(file)
    header = ""
    for number, text in itertools.islice(lines, HEADING_LINES):
        separator = _separator(text)
        cells = _cells(text, separator)
        if len(cells) >= len(NAMES) // 2 and any(map(VALUE.fullmatch, cells)) and not _is_header(cells):
            yield from _rows(file, itertools.chain([(number, text)], lines), separator, header)
            return
        if _is_header(cells):
            header = text
        elif len(VALUE.findall(text)) >= 10:  # too much like a row to be dropped as a title
            raise JobError(INVALID_DATA, f"{file}, line {number}: {len(cells)} cells, not {len(NAMES)}. {FORM}")
    raise JobError(INVALID_DATA, f"{file} has no Criteo row in its first {HEADING_LINES} lines. {FORM}")


def _rows(file: Location, lines: Iterator[tuple[int, str]], separator: str, header: str) -> Iterator[Line]:
    names = [name.upper() for name in _cells(header, separator)]
    width, order = len(NAMES), None
    if {name.upper() for name in NAMES} <= set(names):
        width, order = len(names), [names.index(name.upper()) for name in NAMES]
    plain = separator == "\t" and (order is None or order == list(range(width)))
    for number, text in lines:
        if text == header:  # files were joined
            continue
        if not plain or text.count("\t") != width - 1:
            cells = _cells(text, separator)
            if len(cells) < width or any(cells[width:]):
                raise JobError(INVALID_DATA, f"{file}, line {number}: {len(cells)} cells, not {width}. {FORM}")
            text = "\t".join(cells[index].replace("\t", " ") for index in order or range(width))
        yield Line(file, number, text)


def _separator(text: str) -> str:
    commonest = max(SEPARATORS, key=text.count)
    return " " if text.count(commonest) < len(NAMES) // 2 and text.count(" ") >= len(NAMES) - 1 else commonest


def _cells(text: str, separator: str) -> list[str]:
    return [cell.strip(CELL_PADDING) for cell in text.split(separator)]


def _is_header(cells: list[str]) -> bool:
    """Return whether the cells are names, or the column numbers that pandas writes in place of names."""
    names = [cell for cell in cells if cell and not VALUE.search(cell) and cell.lower() not in ("nan", "null", "na")]
    return len(names) >= len(NAMES) - 1 or cells == [str(index) for index in range(len(NAMES))]


def _filled_lines(file: Location) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, but no blank lines, comments, or rows that a spreadsheet left empty."""
    with open_text(file, errors="replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if "\0" in line:
                raise JobError(INVALID_DATA, f"{file}, line {number}: this is not text. Unpack any archive first")
            if len(line) == MAX_LINE:
                raise JobError(INVALID_DATA, f"{file}, line {number}: it has {MAX_LINE:,} characters or more. {FORM}")
            if not line.endswith("\n") and re.search(r"[0-9a-f]{8}[\t,;|]+[0-9a-f]{1,7}$", line, re.IGNORECASE):
                raise JobError(INVALID_DATA, f"{file}, line {number}: it is truncated within a key. Copy it again")
            if (content := line.strip(BLANK)) and not COMMENT.match(content):
                yield number, line.rstrip("\n").lstrip("\ufeff")
