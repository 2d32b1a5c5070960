"""Reading a file that may be gzipped."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from typing import Any

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA

GZIP_MAGIC = b"\x1f\x8b"


@contextlib.contextmanager
def unpacked(file: Location) -> Iterator[Any]:
    """Open a file as a binary stream with `peek`, and unpack it if it is gzipped.

    The content decides and not the name, since browsers unpack a file and keep its name.
    """
    gzipped = file.read(0, len(GZIP_MAGIC)) == GZIP_MAGIC
    try:
        with file.open() as stream:
            yield gzip.GzipFile(fileobj=stream) if gzipped else stream
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise JobError(INVALID_DATA, f"{file}: its gzip data is truncated or damaged. Copy it again") from error
