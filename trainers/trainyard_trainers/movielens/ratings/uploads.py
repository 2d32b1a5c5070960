"""Files that only the driver sees, passed to the tasks through Ray's object store."""

import io
from dataclasses import dataclass
from typing import Any, BinaryIO, NoReturn

import ray

from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.folder import is_lasting

PART_BYTES = 8 << 20


@dataclass(frozen=True)
class Upload(Location):
    """A read-only copy of a file, in Ray's object store."""

    origin: str
    length: int
    parts: list[Any]

    @property
    def uri(self) -> str:
        return self.origin

    def size(self) -> int:
        return self.length

    def open(self, start: int = 0, length: int | None = None) -> BinaryIO:
        stop = self.length if length is None else start + length
        data = b"".join(ray.get(self.parts[start // PART_BYTES : -(-stop // PART_BYTES)]))
        return io.BytesIO(data[start % PART_BYTES :][: stop - start])

    def _unsupported(self, *_: object) -> NoReturn:
        raise io.UnsupportedOperation(f"the copy of {self.origin} can only be read")

    __truediv__ = names = create = delete = _unsupported


def within_reach(file: Location) -> Location:
    """Return the file itself if it is remote or on a claim, which every pod mounts. Otherwise return a copy."""
    if is_lasting(file):
        return file
    size = file.size()
    return Upload(file.uri, size, [ray.put(file.read(start, PART_BYTES)) for start in range(0, size, PART_BYTES)])
