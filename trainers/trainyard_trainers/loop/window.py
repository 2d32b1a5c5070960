"""Loss and speed over the last few steps."""

import time

import torch

from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.order import Batch

LOG_SECONDS = 10


class Window:
    """The loss and the speed of the steps since the last report.

    Sums stay on the device until they are reduced, so that a step waits for neither the GPU nor the other ranks.
    """

    def __init__(self, group: Group) -> None:
        self._group = group
        self._next_log = 0.0
        self.restart()

    def restart(self) -> None:
        """Begin a new window, so that earlier time, such as an evaluation's, does not count against the speed."""
        self._loss = torch.zeros((), device=self._group.device)
        self._terms = self._samples = 0
        self._started = time.perf_counter()

    def add(self, batch: Batch, loss: torch.Tensor, terms: int) -> None:
        self._loss += loss.detach()
        self._terms += terms
        self._samples += len(batch.rows)

    def loss(self) -> float:
        """Return the window's mean loss so far, over all ranks."""
        loss, terms = self._group.sum(self._loss, self._terms)
        return loss / max(terms, 1)

    def reduce(self) -> tuple[float, float]:
        """Return the mean loss and the samples a second over all ranks, and begin a new window."""
        loss = self.loss()
        speed = self._samples / (time.perf_counter() - self._started)
        self.restart()
        return loss, speed

    def due_for_log(self) -> bool:
        if time.monotonic() < self._next_log:
            return False
        self._next_log = time.monotonic() + LOG_SECONDS
        return True
