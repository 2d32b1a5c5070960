"""Keeping what snapshots cost under 2% of the training time."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator

import torch

SHARE, CHECK_SHARE = 0.015, 0.002
"""The shares of the time for snapshots and for checks. The rest of the 2% is for what cannot be measured here."""
MAX_CREDIT = 0.5
"""So many seconds can be saved up, so that one slow snapshot does not leave a gap."""
MIN_CHECK_SECONDS = 60


class Budget:
    """One rank's account. Time earns credit, each snapshot's cost is charged, and a rank in debt votes against one.

    The cost is the time for which the training thread copies, waits for the copy, or waits for a core beside it.
    """

    def __init__(self, credit: float = MAX_CREDIT, check_in: float = math.inf) -> None:
        self._lock, self._thread = threading.Lock(), threading.get_native_id()
        self._credit = credit
        self._counted_at = self._stepped_at = time.monotonic()
        self._check_at = self._counted_at + check_in
        self._cost = self._last_cost = self._step_seconds = 0.0
        self._background_seconds = math.inf

    def remembered(self) -> list[float]:
        """Return the arguments with which the next attempt's budget goes on from this one."""
        return [self._balance(), self._check_at - time.monotonic()]

    def note_step(self) -> None:
        now = time.monotonic()
        self._step_seconds, self._stepped_at = now - self._stepped_at, now

    def allows(self, one_under_way: bool) -> bool:
        """Return whether a snapshot may follow the next step. One that is under way is taken to be like the last."""
        if one_under_way:
            return self._background_seconds < self._step_seconds and self._balance() >= self._last_cost
        return self._balance() >= 0

    @property
    def check_is_due(self) -> bool:
        return time.monotonic() >= self._check_at

    def begin_snapshot(self) -> None:
        self._last_cost, self._cost = self._cost, 0.0

    def charge(self, seconds: float) -> None:
        with self._lock:
            self._credit, self._counted_at = self._balance() - seconds, time.monotonic()
            self._cost += seconds

    def note_check(self, comparing_seconds: float) -> None:
        """Set the time of the next check. A check's copy, which is not charged, takes about twice its comparison."""
        self._check_at = time.monotonic() + max(MIN_CHECK_SECONDS, 3 * comparing_seconds / CHECK_SHARE)

    @contextlib.contextmanager
    def beside_training(self) -> Iterator[None]:
        """Charge the time for which training waits for a core during the block. Any of torch's threads may wait."""
        began, waited = time.monotonic(), self._waited_for_a_core()
        yield
        self._background_seconds = time.monotonic() - began
        self.charge(min(self._background_seconds, (self._waited_for_a_core() - waited) * torch.get_num_threads()))

    def _balance(self) -> float:
        return min(MAX_CREDIT, self._credit + SHARE * (time.monotonic() - self._counted_at))

    def _waited_for_a_core(self) -> float:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{self._thread}/schedstat") as file:
            return int(file.read().split()[1]) / 1e9
        return 0.0
