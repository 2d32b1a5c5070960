"""Batches that are the same at any number of ranks."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.distributed as dist

from trainyard_agent import JobError, report_steady_batch
from trainyard_checkpoint import errors
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS


class MicroBatch(NamedTuple):
    """One rank's rows for one forward and backward pass."""

    rows: torch.Tensor
    """The rows' numbers. There are none only if the step has fewer rows than the ranks have passes."""
    weight: float
    """Multiply the rows' mean loss by this. Once DDP has averaged over the ranks, that gives the step's mean."""
    seeds: torch.Tensor
    """A seed for each row's random transforms. It depends on the row's place in the run, and not on the rank."""
    last: bool
    """Whether this pass is the step's last, which must exchange the gradients."""


class Step(NamedTuple):
    number: int
    """The steps that are done once this one is."""
    epoch: int
    """Epochs count from 1."""
    micro_batches: list[MicroBatch]
    """Every rank has as many as the others."""


class Batches:
    """Shuffles `rows` rows anew for each epoch, and gives each rank its part of every `global_batch` of them.

    No micro-batch has more than `micro_batch` rows. An epoch's last step may be short, since no row is dropped or
    repeated. Name the object in a Checkpointer's state, and step n trains on the same rows through any resize.
    """

    def __init__(self, rows: int, global_batch: int, micro_batch: int | None = None, seed: int = 0) -> None:
        self._rows, self._global_batch, self._seed = map(operator.index, (rows, global_batch, seed))
        self._micro_batch = self._global_batch if micro_batch is None else operator.index(micro_batch)
        for name, value in (("rows", rows), ("global_batch", global_batch), ("micro_batch", self._micro_batch)):
            if value < 1:
                raise JobError(INVALID_PARAMETERS, f"Batches was given {name}={value}. Make it 1 or more")
        self._steps = self._samples = 0
        report_steady_batch()

    @property
    def steps_per_epoch(self) -> int:
        return -(-self._rows // self._global_batch)

    def steps(self, epochs: int | None = None, max_steps: int | None = None) -> Iterator[Step]:
        """Yield the steps from the saved position to either limit. A step counts as done once it has been yielded."""
        shuffled_for, order, seeds = None, torch.empty(0), torch.empty(0)
        while max_steps is None or self._steps < max_steps:
            epoch, start = divmod(self._samples, self._rows)
            if epochs is not None and epoch >= epochs:
                return
            if shuffled_for != epoch:
                shuffled_for, (order, seeds) = epoch, self._shuffled(epoch)
            stop = min(start + self._global_batch, self._rows)
            self._steps, self._samples = self._steps + 1, self._samples + stop - start
            yield Step(self._steps, epoch + 1, self._own_part(order[start:stop], seeds[start:stop]))

    def state_dict(self) -> dict[str, int]:
        return {"steps": self._steps, "samples": self._samples, "rows": self._rows}

    def load_state_dict(self, state: dict[str, int]) -> None:
        if state["rows"] != self._rows:
            found = f"the checkpoint's position is in {state['rows']:,} rows, and Batches now has {self._rows:,}"
            raise JobError(errors.MISMATCH, f"{found}. Use the same data, or another checkpoint.uri")
        self._steps, self._samples = state["steps"], state["samples"]

    def _shuffled(self, epoch: int) -> tuple[torch.Tensor, torch.Tensor]:
        # The CPU's generator keeps only a seed's low 32 bits.
        generator = torch.Generator("cpu").manual_seed(zlib.crc32(f"{self._seed}/{epoch}".encode()))
        order = torch.randperm(self._rows, generator=generator, device="cpu")
        return order, torch.randint(2**31 - 1, (self._rows,), generator=generator, dtype=torch.int32, device="cpu")

    def _own_part(self, rows: torch.Tensor, seeds: torch.Tensor) -> list[MicroBatch]:
        joined = dist.is_available() and dist.is_initialized()
        rank, size = (dist.get_rank(), dist.get_world_size()) if joined else (0, 1)
        passes = -(-len(rows) // (size * self._micro_batch))
        own = zip(*(values.tensor_split(size * passes)[rank::size] for values in (rows, seeds)))
        return [
            MicroBatch(part, len(part) * size / len(rows), of_rows, last=number == passes - 1)
            for number, (part, of_rows) in enumerate(own)
        ]
