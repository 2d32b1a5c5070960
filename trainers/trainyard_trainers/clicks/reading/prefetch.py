"""Reading ahead on a thread, within a budget."""

import atexit
import threading
from collections import deque
from collections.abc import Generator, Iterator

from trainyard_trainers.clicks.reading.rows import Rows

AHEAD_BYTES = 32 << 20
AHEAD_BATCHES = 256
THREAD_NAME = "click-reader"
CLOSE_SECONDS = 5
"""How long closing waits for a request in flight. If the request takes longer, the thread ends when it does."""


def prefetched(source: Iterator[Rows]) -> Generator[Rows, None, None]:
    """Yield the source's rows, which a thread reads ahead from the first `next` on.

    An error is raised in its turn, after the rows that came before it.
    """
    buffer = _Buffer()
    thread = threading.Thread(target=buffer.fill, args=(source,), name=THREAD_NAME, daemon=True)

    def stop() -> None:
        buffer.end()
        if thread is not threading.current_thread():  # the garbage collector may run this on any thread
            thread.join(CLOSE_SECONDS)

    thread.start()
    atexit.register(stop)  # a thread that is inside Arrow when the interpreter ends aborts the process
    try:
        while (rows := buffer.take()) is not None:
            yield rows
    finally:
        stop()
        atexit.unregister(stop)


class _Buffer:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[Rows] = deque()
        self._bytes = 0
        self._ended = False
        self._error: BaseException | None = None

    def fill(self, source: Iterator[Rows]) -> None:
        try:
            for rows in source:
                with self._changed:
                    self._waiting.append(rows)
                    self._bytes += _size(rows)
                    self._changed.notify()
                    if self._holds(1):
                        # Refilling in bursts spares the training thread a switch at every step.
                        self._changed.wait_for(lambda: self._ended or not self._holds(0.75))
                    if self._ended:
                        return
        except BaseException as error:
            self._error = error
        finally:
            self.end()

    def take(self) -> Rows | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            if not self._waiting:
                if self._error is not None:
                    raise self._error
                return None
            rows = self._waiting.popleft()
            self._bytes -= _size(rows)
            if not self._holds(0.75):
                self._changed.notify()
            return rows

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _holds(self, share: float) -> bool:
        return self._bytes >= share * AHEAD_BYTES or len(self._waiting) >= share * AHEAD_BATCHES


def _size(rows: Rows) -> int:
    return sum(array.nbytes for array in rows)
