"""Fetching the next chunks of a long read while the caller works on the last."""

from __future__ import annotations

import io
import queue
import sys
import threading
from typing import Any

CHUNK = 1 << 20
CHUNKS_AHEAD = 8


class ReadAhead:
    """Reads up to `limit` bytes of a body in a thread. The caller gets an error after the bytes that preceded it."""

    def __init__(self, body: Any, limit: int | None) -> None:
        self._body = body
        self._chunks: queue.SimpleQueue[bytes | BaseException] = queue.SimpleQueue()
        self._room: queue.SimpleQueue[None] = queue.SimpleQueue()  # an entry for each chunk that may be fetched
        for _ in range(CHUNKS_AHEAD):
            self._room.put(None)
        self._current = io.BytesIO()
        self._ended = False
        self._thread = threading.Thread(target=self._fetch, args=[limit], name="trainyard-read-ahead", daemon=True)
        self._thread.start()

    def read(self, size: int) -> bytes:
        if (data := self._current.read(size)) or self._ended:
            return data
        chunk = self._chunks.get()
        self._room.put(None)
        if isinstance(chunk, BaseException):
            self._chunks.put(chunk)  # for a caller that tries again
            raise chunk
        self._current, self._ended = io.BytesIO(chunk), not chunk
        return self._current.read(size)

    def close(self) -> None:
        self._ended = True
        self._room.put(None)
        # The garbage collector may call this on the thread itself, or at exit, when the thread no longer runs.
        if self._thread is not threading.current_thread() and not sys.is_finalizing():
            self._thread.join()

    def _fetch(self, limit: int | None) -> None:
        left = sys.maxsize if limit is None else limit
        try:
            while left:
                self._room.get()
                if self._ended or not (chunk := self._body.read(min(CHUNK, left))):
                    break
                left -= len(chunk)
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except BaseException as error:
            self._chunks.put(error)
        finally:
            self._body.close()
