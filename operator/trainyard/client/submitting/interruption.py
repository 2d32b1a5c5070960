"""Doing several steps as one, whichever of them an error or a signal interrupts."""

import signal
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
ENDING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def all_or_nothing(do: Callable[[], T], undo: Callable[[], None]) -> T:
    """Call `do`, and then `undo` if it raised or if a signal came to end the program.

    SIGINT becomes KeyboardInterrupt as usual, and SIGTERM and SIGHUP become SystemExit. No signal cuts `undo` short.
    A signal that the program ignores or handles itself is left to the program.
    """
    received: list[int] = []
    interruptible = True

    def on_signal(number: int, _: object) -> None:
        nonlocal interruptible
        if interruptible:
            interruptible = False
            raise _exception_for(number)
        received.append(number)

    before = {number: signal.getsignal(number) for number in ENDING}
    in_main_thread = threading.current_thread() is threading.main_thread()  # no other thread may set handlers
    taken = [number for number in ENDING if before[number] in (signal.SIG_DFL, signal.default_int_handler)]
    try:
        for number in taken if in_main_thread else ():
            signal.signal(number, on_signal)
        result = do()
        interruptible = False
        return result
    except BaseException:
        interruptible = False
        undo()
        raise
    finally:
        for number in taken if in_main_thread else ():
            signal.signal(number, before[number])
        if received:
            raise _exception_for(received[0])


def _exception_for(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
