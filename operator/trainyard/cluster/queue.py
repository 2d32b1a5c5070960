"""The queue of jobs that need a pass."""

import asyncio
import contextlib
from collections.abc import Iterator


class WorkQueue:
    """A key waits at most once, and is never worked on twice at the same time."""

    def __init__(self) -> None:
        self._ready: asyncio.Queue[str] = asyncio.Queue()
        self._waiting: set[str] = set()
        self._working: set[str] = set()
        self._timers: dict[str, tuple[float, asyncio.Handle]] = {}
        self._open = False

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Accept keys within the block. Outside it no worker runs, so keys are dropped."""
        self._open = True
        try:
            yield
        finally:
            self._open, self._ready = False, asyncio.Queue()
            self._waiting.clear()
            self._working.clear()
            for key in list(self._timers):
                self._cancel(key)

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, key: str) -> None:
        if self._open and key not in self._waiting:
            self._waiting.add(key)
            if key not in self._working:
                self._ready.put_nowait(key)

    def add_after(self, key: str, seconds: float) -> None:
        """Add the key later. The earliest timer wins, and taking the key cancels it: each pass sets the next one."""
        loop = asyncio.get_running_loop()
        when, timer = loop.time() + seconds, self._timers.get(key)
        if not timer or when < timer[0]:
            self._cancel(key)
            self._timers[key] = when, loop.call_at(when, self.add, key)

    async def take(self) -> str:
        key = await self._ready.get()
        self._waiting.remove(key)
        self._working.add(key)
        self._cancel(key)
        return key

    def done(self, key: str) -> None:
        self._working.remove(key)
        if key in self._waiting:
            self._ready.put_nowait(key)

    def _cancel(self, key: str) -> None:
        if timer := self._timers.pop(key, None):
            timer[1].cancel()
