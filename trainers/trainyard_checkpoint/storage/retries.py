"""Retrying calls that fail with a transient error."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import TypeVar

from trainyard_agent import JobError

PAUSES = (0.1, 0.2, 0.5, 1.0, 2.0, 4.0, 8.0)
DEADLINE_SECONDS = 90

T = TypeVar("T")


def retried(call: Callable[[], T]) -> T:
    """Return the call's result, trying again after each transient error until the pauses or the time run out."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    for pause in PAUSES:
        try:
            return call()
        except JobError as error:
            if not error.retry or time.monotonic() > deadline:
                raise
        # Ranks fail together, and should not come back together. The program's seeded generator is left alone.
        time.sleep(pause * random.SystemRandom().uniform(0.5, 1))
    return call()
