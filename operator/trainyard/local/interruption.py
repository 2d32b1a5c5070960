"""Ctrl-C and SIGTERM are put off until the job has saved."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def deferred(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` on a signal, and raise the signal when the block ends. Raise a second Ctrl-C at once."""
    received: list[int] = []

    def receive(number: int, _: object) -> None:
        received.append(number)
        if number == signal.SIGINT and len(received) > 1:
            raise KeyboardInterrupt
        notify()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    heeded = [number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, receive) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        first = signal.Signals(received[0])
        if callable(handler := before[first]):
            handler(first, None)
        # The signal's default action would leave the caller no time to tidy its terminal.
        raise KeyboardInterrupt if first == signal.SIGINT else SystemExit(128 + first)
