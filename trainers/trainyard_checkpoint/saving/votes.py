"""Agreeing on the step at which to stop or save, without making ranks wait for one another."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from trainyard_checkpoint.ranks import Ranks

PERIOD_SECONDS = 0.05
MAX_STRIDE = 8


class Vote(NamedTuple):
    """What a rank asks all ranks to do. An action is agreed if any rank asks for it."""

    stop: bool = False
    save: bool = False
    fail: bool = False
    writing: bool = True
    """Whether a save may be under way. The defaults are what holds after a step that had no vote."""
    no_snapshot: bool = True
    check: bool = False
    """Whether the next snapshot is to check which tensors may be copied during a step."""


class Votes:
    """Holds the ranks' votes. A vote is cast after one step, travels during the next, and is counted after that.

    Voting takes some CPU time, so steps shorter than PERIOD_SECONDS share a vote. Each vote also carries the rank's
    time per step, from which all ranks work out the same number of steps to the next vote.
    """

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._pending: Callable[[], list[int]] | None = None
        self._steps, self._stride, self._cast_at = 0, 1, time.monotonic()

    def count(self) -> Vote:
        """Wait for the vote in progress, if there is one, and return what was agreed."""
        pending, self._pending = self._pending, None
        if pending is None:
            return Vote()
        *vote, microseconds = pending()
        if self._ranks.size > 1:
            self._stride = min(MAX_STRIDE, int(PERIOD_SECONDS * 1e6) // max(1, microseconds))
        return Vote(*map(bool, vote))

    def cast(self, vote: Vote) -> None:
        """Send the vote if one is due. Call after every step, and repeat a request until count() returns it."""
        self._steps += 1
        if self._steps >= self._stride:
            now = time.monotonic()
            self._pending = self._ranks.start_maximum([*vote, int((now - self._cast_at) * 1e6 / self._steps)])
            self._steps, self._cast_at = 0, now
