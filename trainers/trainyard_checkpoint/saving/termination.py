"""Noting SIGTERM, so that the program can stop between two steps."""

from __future__ import annotations

import os
import signal
import threading

EXIT_CODE = 128 + int(signal.SIGTERM)

asked_to_stop = threading.Event()
"""Setting this acts as SIGTERM does. It is for training that runs in a thread, where no handler can be set."""


class Termination:
    """Catches SIGTERM from its creation until close(), and remembers that it came."""

    def __init__(self) -> None:
        self._signalled = False
        self._process = os.getpid()
        self._listening = threading.current_thread() is threading.main_thread()  # no other may set a handler
        self._previous = signal.signal(signal.SIGTERM, self._note) if self._listening else None

    @property
    def requested(self) -> bool:
        return self._signalled or asked_to_stop.is_set()

    def close(self) -> None:
        if self._listening:
            signal.signal(signal.SIGTERM, self._previous or signal.SIG_DFL)
            self._listening = False

    def _note(self, *_: object) -> None:
        self._signalled = True
        if os.getpid() != self._process:  # a forked worker has nothing to save, and its parent expects it to end
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
