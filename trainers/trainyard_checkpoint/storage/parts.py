"""A stream that is sent in parts, however it is written."""

from __future__ import annotations

import io
from typing import Any


class PartStream(io.RawIOBase):
    """Gathers writes into parts. A subclass gives the size of the next part, and sends each part that is full."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._pending = io.BytesIO()
        self._written = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        if self.closed:
            raise ValueError(f"{self._uri} is closed")
        view = memoryview(data)
        rest = view.cast("B") if view.nbytes else view[:0]
        while rest.nbytes:
            room = self._part_bytes() - self._pending.tell()
            self._pending.write(rest[:room])
            if len(rest) >= room:
                self._send_part()
            rest = rest[room:]
        self._written += view.nbytes
        return view.nbytes

    def _take_part(self) -> bytes:
        """Return what has been gathered, without copying it, and begin the next part."""
        part, self._pending = self._pending.getvalue(), io.BytesIO()
        return part

    def _part_bytes(self) -> int:
        raise NotImplementedError

    def _send_part(self) -> None:
        raise NotImplementedError
