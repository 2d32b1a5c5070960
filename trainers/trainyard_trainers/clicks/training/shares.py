"""A rank's share of each global batch, as tensors."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch

from trainyard_trainers.clicks.dataset import Dataset, Rows
from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.order import share


class Share(NamedTuple):
    """One rank's rows of a global batch.

    All ranks' shares are padded to the same number of rows, at least one. The padding has no labels, and does not
    count.
    """

    labels: torch.Tensor
    dense: torch.Tensor
    keys: torch.Tensor
    lengths: torch.Tensor


def read_shares(dataset: Dataset, batches: Callable[[], Iterable[range]], group: Group) -> Generator[Share, None, None]:
    """Yield this rank's share of each global batch.

    `batches` lists the rows of each global batch. It is called twice, since the reader runs ahead.
    """
    wanted = (rows[share(range(len(rows)), group.rank, group.size)] for rows in batches())
    with closing(dataset.read(wanted)) as found:
        for rows, mine in zip(batches(), found, strict=True):
            padded = _padded(mine, -(-len(rows) // group.size), dataset.slots)
            yield Share(*(torch.from_numpy(values).to(group.device, non_blocking=True) for values in padded))


def _padded(rows: Rows, count: int, slots: int) -> Rows:
    if not (blank := count - len(rows.labels)):
        return rows
    lengths = np.pad(rows.lengths.reshape(slots, len(rows.labels)), [(0, 0), (0, blank)])
    return rows._replace(dense=np.pad(rows.dense, [(0, blank), (0, 0)]), lengths=lengths.ravel())
