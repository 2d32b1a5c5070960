"""Turning bytes into text, and listing names in messages.

The standard library's `json.detect_encoding` tells UTF-8, UTF-16 and UTF-32 apart, with or without a byte-order mark.
It suits any text that begins with ASCII, not only JSON.
"""

import contextlib
import io
import json
from collections.abc import Iterator, Sequence
from typing import TextIO

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.formats.unpacking import unpacked

PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"
"""Spaces, visible or not, and the end-of-file mark of DOS."""


def decode(data: bytes) -> str:
    """Return the text of a whole file. Bytes that cannot be decoded become U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


@contextlib.contextmanager
def open_text(file: Location, errors: str = "strict", newline: str | None = None) -> Iterator[TextIO]:
    """Stream the text of a file that may be gzipped. `errors` and `newline` mean what they do for `open`."""
    try:
        with unpacked(file) as stream:
            yield io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors, newline)
    except UnicodeError as error:
        message = f"{file} is truncated, or is neither Parquet nor text in UTF-8 or UTF-16. Save it as UTF-8"
        raise JobError(INVALID_DATA, message) from error


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join the first names for a message, which stays short however many and however long they are."""
    return ", ".join(name[:100] for name in names[:most]) + (", ..." if len(names) > most else "")
