"""Reading several blocking streams as one."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

T = TypeVar("T")
BACKLOG = 4096


class Stop(threading.Event):
    """An event that tells readers to end, and wakes those that are blocked."""

    def __init__(self) -> None:
        super().__init__()
        self._wakers: set[Callable[[], None]] = set()

    @contextlib.contextmanager
    def waking(self, wake: Callable[[], None]) -> Iterator[None]:
        """Have `set` call `wake` for as long as the block runs."""
        self._wakers.add(wake)
        try:
            yield
        finally:
            self._wakers.discard(wake)

    def set(self) -> None:
        super().set()
        for wake in self._wakers.copy():
            with contextlib.suppress(OSError, ValueError, RuntimeError):  # the reader has just ended by itself
                wake()


@dataclass(frozen=True)
class _Raised:
    error: Exception


class Feed(Generic[T]):
    """Merges blocking sources, each read by a thread of its own.

    A source's exception is raised to the consumer, and a slow consumer holds the sources up.
    """

    def __init__(self) -> None:
        self.stop = Stop()
        self._items: queue.Queue[T | _Raised] = queue.Queue(BACKLOG)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop.set()

    def add(self, source: Iterable[T]) -> None:
        threading.Thread(target=self._pump, args=(source,), daemon=True).start()

    def get(self, timeout: float | None = None) -> T | None:
        """Return the next item, or None if none came in time."""
        try:
            item = self._items.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(item, _Raised):
            raise item.error
        return item

    def _pump(self, source: Iterable[T]) -> None:
        try:
            for item in source:
                if not self._put(item):
                    return
        except Exception as error:
            self._put(_Raised(error))

    def _put(self, item: T | _Raised) -> bool:
        while not self.stop.is_set():
            with contextlib.suppress(queue.Full):
                self._items.put(item, timeout=1)
                return True
        return False
