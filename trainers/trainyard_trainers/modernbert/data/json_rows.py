"""Streaming the objects of a JSON Lines file or of a JSON array."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.formats.text import open_text

CHUNK = 1 << 20
MAX_ROW_CHARACTERS = 1 << 26
BETWEEN_ROWS = re.compile(r"[\s,\[\]\ufeff\x1a]*")  # joined files bring marks of their own, and DOS ends with one
LONGEST_LITERAL = 12
"""A fault this near the end of the text read so far may be only a literal or an escape that the next read completes."""


def json_rows(file: Location) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object, with the line on which it begins."""
    try:
        with open_text(file) as stream:
            yield from _objects(stream)
    except ValueError as error:
        raise JobError(INVALID_DATA, f"{file}: {error}") from error


def _objects(stream: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = json.JSONDecoder()
    text, start, line, open_arrays, ended = "", 0, 1, 0, False
    while True:
        gap = found[0] if (found := BETWEEN_ROWS.match(text, start)) else ""
        start, line = start + len(gap), line + gap.count("\n")
        open_arrays += gap.count("[") - gap.count("]")
        if start < len(text):
            if text[start] != "{":
                forms = 'Use Parquet, one {"text": "..."} a line, or a table whose name ends in .csv or .tsv'
                raise ValueError(f"line {line} is not a JSON object. {forms}")
            try:
                row, stop = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if ended or not (error.msg.startswith("Unterminated") or error.pos > len(text) - LONGEST_LITERAL):
                    where = line + text.count("\n", start, min(error.pos, len(text.rstrip())))
                    fault = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise ValueError(f"line {where} is truncated or is not JSON ({fault}). Correct it") from None
            except (ValueError, RecursionError):
                raise ValueError(f"line {line} has too long a number, or is nested too deeply. Correct it") from None
            else:
                yield line, row
                start, line = stop, line + text.count("\n", start, stop)
                continue
        elif ended:
            break
        if (held := len(text) - start) >= MAX_ROW_CHARACTERS:
            raise ValueError(f"the row at line {line} has over {MAX_ROW_CHARACTERS:,} characters. Split it")
        more = stream.read(min(max(CHUNK, held), MAX_ROW_CHARACTERS - held))
        text, start, ended = text[start:] + more, 0, not more
    if open_arrays > 0:
        raise ValueError("it is truncated: its JSON array is never closed. Copy it again")
