"""What both frameworks need to train an elastic job as they would at its full size."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from trainyard_agent import report_steady_batch

FULL_NODES = "TRAINYARD_FULL_NODES"
"""The operator sets this in an elastic job: the number of nodes that the script's batch settings are meant for."""


def is_elastic() -> bool:
    return FULL_NODES in os.environ


def accumulation_for(own: int, ranks: int) -> int | None:
    """Return the accumulation that gives so many ranks the full size's batch, or None if there is none.

    `own` is the script's accumulation. The job is told which sizes have one, and uses no others.
    """
    full, nodes = int(os.environ[FULL_NODES]), int(os.environ.get("NNODES", 1))
    if ranks % nodes or own * full % nodes:
        return None
    report_steady_batch(shares=own * full)
    return own * full // nodes


class Dealt:
    """A batch sampler that deals another's batches to the ranks in turn, and pads none of them.

    Every rank must make as many passes as the others. One that is left without a batch at an epoch's end gets a
    stand-in, whose loss must be given no weight.
    """

    def __init__(self, batch_sampler: Any, rank: int, ranks: int) -> None:
        self.batch_sampler, self._rank, self._ranks = batch_sampler, rank, ranks

    def __getattr__(self, name: str) -> Any:
        if name == "batch_sampler":  # while the object is being copied
            raise AttributeError(name)
        return getattr(self.batch_sampler, name)

    def __len__(self) -> int:
        return -(-len(self.batch_sampler) // self._ranks)

    def __iter__(self) -> Iterator[Any]:
        first = None
        for number, batch in enumerate(self.batch_sampler):
            first = batch if first is None else first
            if number % self._ranks == self._rank:
                yield batch
        if self.is_stand_in(len(self) - 1):
            yield first

    def is_stand_in(self, number: int) -> bool:
        """Return whether this rank's batch with this number, from 0, is a stand-in."""
        return number >= 0 and number * self._ranks + self._rank >= len(self.batch_sampler)

    def real_batches(self, start: int, stop: int) -> int:
        """Return how many of all ranks' batches with these numbers are no stand-ins."""
        return min(stop * self._ranks, len(self.batch_sampler)) - start * self._ranks
