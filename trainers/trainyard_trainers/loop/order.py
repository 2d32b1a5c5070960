"""Which rows each step trains on. They follow from one position that does not depend on the number of ranks."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainyard_agent import report_steady_batch


class Position(NamedTuple):
    """The optimizer steps taken, and the samples that all ranks together have trained on."""

    step: int = 0
    samples: int = 0


class Batch(NamedTuple):
    """One step's rows, for all ranks."""

    epoch: int
    """Epochs count from 1."""
    rows: range
    """The rows' places in the epoch's order."""
    after: Position
    ends_epoch: bool


class Intervals(NamedTuple):
    """The steps between log lines, evaluations and model files. 0 means only after the last step."""

    display: int
    evaluation: int
    save: int


class Due(NamedTuple):
    """What is to be done after a step."""

    display: bool
    evaluation: bool
    save: bool


@dataclass(frozen=True)
class Schedule:
    """A run's batches, and what is due after each.

    An epoch's last batch may be short: no row is dropped, and none is repeated as padding.
    """

    rows: int
    batch_size: int
    """The rows of one step, over all ranks."""
    epochs: int
    max_steps: int | None = None
    intervals: Intervals | None = None
    """With no intervals, everything is due after each epoch."""

    def last_step(self, start: Position) -> int:
        epoch, offset = divmod(start.samples, self.rows)
        if epoch >= self.epochs:
            return start.step
        last = start.step + self._steps(self.rows - offset) + (self.epochs - epoch - 1) * self._steps(self.rows)
        return last if self.max_steps is None else max(start.step, min(last, self.max_steps))

    def batches(self, start: Position) -> Iterator[Batch]:
        samples = start.samples
        for step in range(start.step + 1, self.last_step(start) + 1):
            epoch, offset = divmod(samples, self.rows)
            rows = range(offset, min(offset + self.batch_size, self.rows))
            samples += len(rows)
            yield Batch(epoch + 1, rows, Position(step, samples), rows.stop == self.rows)

    def ends_before(self, position: Position) -> bool:
        """Return whether this schedule ends before the position, which a longer run must then have reached."""
        return position.samples > self.rows * self.epochs or position.step > (self.max_steps or position.step)

    def carried_over(self, position: Position, rows: int) -> Position:
        """Translate a position in data of `rows` rows to this schedule's data.

        If the numbers of rows differ, the current epoch begins again, since a place in it means nothing in other data.
        """
        return position if rows == self.rows else Position(position.step, position.samples // rows * self.rows)

    def epoch_of(self, position: Position) -> int:
        """Return the epoch of the last sample that was trained on."""
        return -(-position.samples // self.rows)

    def due_at(self, position: Position) -> Due:
        if position.step == 0:
            return Due(False, False, False)
        if position.step == self.last_step(position):
            return Due(True, True, True)
        if self.intervals:
            return Due(*(every > 0 and position.step % every == 0 for every in self.intervals))
        return Due(*[position.samples % self.rows == 0] * 3)

    def pauses_at(self, position: Position) -> bool:
        """Return whether training stops at this position to evaluate or to save the model."""
        due = self.due_at(position)
        return due.evaluation or due.save

    def done_before(self, batch: Batch) -> float:
        """Return the share of the run that lies before this batch, for a decaying learning rate."""
        of_samples = (batch.after.samples - len(batch.rows)) / (self.rows * self.epochs)
        return max(of_samples, (batch.after.step - 1) / self.max_steps if self.max_steps else 0)

    def _steps(self, rows: int) -> int:
        return -(-rows // self.batch_size)


def step_rows(per_rank: int | None, in_all: int, ranks: int) -> int:
    """Return the rows of one step, and tell the job if they are the same at any size."""
    if per_rank:
        return per_rank * ranks
    report_steady_batch()
    return in_all


def share(rows: range, rank: int, size: int) -> slice:
    """Return one rank's part of `rows`. Parts differ by one row at most, and may be empty."""
    return slice(rows.start + len(rows) * rank // size, rows.start + len(rows) * (rank + 1) // size)


@functools.lru_cache(maxsize=1)
def shuffled(rows: int, seed: int, epoch: int) -> NDArray[np.int64]:
    """Return an epoch's order of the rows, which is the same on every rank."""
    return np.random.default_rng([seed, epoch]).permutation(rows)
