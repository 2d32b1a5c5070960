"""Reading IDX, the format of MNIST's files: a magic number, the size of each dimension, then one byte a value."""

import math
import struct
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.formats.unpacking import unpacked

MAX_ROWS = 1_000_000
CHUNK = 1 << 20


def read_idx(file: Location, row_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Return the file's rows. No more is unpacked than the header announces, which is MAX_ROWS at most."""
    try:
        with unpacked(file) as stream:
            return _parse(stream, row_shape)
    except ValueError as error:
        raise JobError(INVALID_DATA, f"{file}: {error}") from error


def _parse(stream: BinaryIO, row_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    rows = _read_header(stream, row_shape)
    size = rows * math.prod(row_shape)
    values = bytearray()  # grows with what the file holds, not with what it claims
    while len(values) < size and (chunk := stream.read(min(CHUNK, size - len(values)))):
        values += chunk
    if len(values) < size:
        raise ValueError(
            f"it is truncated: {rows:,} rows need {size:,} bytes, but it has {len(values):,}. Copy it again"
        )
    if stream.read(1):  # this is also what makes gzip check its checksum
        raise ValueError(
            f"it holds more than the {rows:,} rows that its header announces. "
            "Copy it again as a binary file or, if you added rows, correct the count"
        )
    return np.frombuffer(values, np.uint8).reshape(rows, *row_shape)


def _read_header(stream: BinaryIO, row_shape: tuple[int, ...]) -> int:
    dimensions = 1 + len(row_shape)
    magic, header = bytes([0, 0, 8, dimensions]), stream.read(4 + 4 * dimensions)
    if not header:
        raise ValueError("it is empty. Copy it again")
    if not magic.startswith(header[:4]):
        raise ValueError(
            f"its magic number is 0x{header[:4].hex()}, not 0x{magic.hex()}. "
            f"It should be an IDX file of {'images' if row_shape else 'labels'}, gzipped once or not at all"
        )
    if len(header) < 4 + 4 * dimensions:
        raise ValueError("it is truncated inside its header. Copy it again")
    rows, *shape = struct.unpack(f">{dimensions}I", header[4:])
    if tuple(shape) != row_shape:
        raise ValueError(f"its images are {shape} pixels, but the network takes {list(row_shape)}. Resize them")
    if not 1 <= rows <= MAX_ROWS:
        raise ValueError(f"its header announces {rows:,} rows. Use a file with 1 to {MAX_ROWS:,}")
    return int(rows)
