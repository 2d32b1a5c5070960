"""Pausing Python's cycle collector while training waits.

Staging the state makes a few objects for each tensor. With thousands of tensors, they set off several collections of
the whole process, which take longer than the staging and find nothing.
"""

from __future__ import annotations

import contextlib
import gc
import os
import threading
from collections.abc import Iterator

_paused = threading.Event()


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Keep the collector from running in the block. One that the program has turned off stays off."""
    if gc.isenabled():
        _paused.set()
        gc.disable()
    try:
        yield
    finally:
        _resume()


def _resume() -> None:
    if _paused.is_set():
        _paused.clear()
        gc.enable()


os.register_at_fork(after_in_child=_resume)  # asking a loader for its state may start its workers
