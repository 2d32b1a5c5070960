"""Rows in the form that a model takes, and cutting and joining them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Rows(NamedTuple):
    labels: NDArray[np.float32]
    """[rows]"""
    dense: NDArray[np.float32]
    """[rows, dense columns], C-contiguous."""
    keys: NDArray[np.int64]
    """Flat and slot-major, as in a KeyedJaggedTensor. Each key is within its own slot."""
    lengths: NDArray[np.int32]
    """[slots * rows], slot-major: the keys in each cell."""


def no_rows(dense_columns: int) -> Rows:
    dense = np.empty((0, dense_columns), np.float32)
    return Rows(np.empty(0, np.float32), dense, np.empty(0, np.int64), np.empty(0, np.int32))


class Slot(NamedTuple):
    """One categorical column of a block."""

    keys: NDArray[np.integer]
    offsets: NDArray[np.int64] | None
    """Where each row's keys start, and where the last row's end. None if every row has exactly one."""


class Block(NamedTuple):
    """Consecutive rows by column, as they were decoded. Only the rows that a rank asks for are copied out."""

    labels: NDArray[np.float32]
    dense: NDArray[np.float32]
    """[dense columns, rows]"""
    slots: Sequence[Slot]

    def cut(self, start: int, stop: int) -> Rows:
        lengths = np.ones((len(self.slots), stop - start), np.int32)
        keys = []
        for index, (values, offsets) in enumerate(self.slots):
            if offsets is None:
                keys.append(values[start:stop])
            else:
                keys.append(values[offsets[start] : offsets[stop]])
                lengths[index] = offsets[start + 1 : stop + 1] - offsets[start:stop]
        dense = self.dense[:, start:stop].T.copy()
        return Rows(self.labels[start:stop].copy(), dense, np.concatenate(keys, dtype=np.int64), lengths.ravel())


def joined(parts: Sequence[Rows], slots: int) -> Rows:
    if len(parts) == 1:
        return parts[0]
    lengths = [part.lengths.reshape(slots, -1) for part in parts]
    keys = [np.split(part.keys, cells.sum(axis=1).cumsum()[:-1]) for part, cells in zip(parts, lengths, strict=True)]
    return Rows(
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.dense for part in parts]),
        np.concatenate([of_part[slot] for slot in range(slots) for of_part in keys]),
        np.concatenate(lengths, axis=1).ravel(),
    )
