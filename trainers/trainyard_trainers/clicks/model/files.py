"""Writing HugeCTR's model files."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.distributed as dist

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_trainers.clicks.model.tables import Tables
from trainyard_trainers.loop.group import Group


class ModelFiles(NamedTuple):
    """The locations of one step's model files. None of the files has a header."""

    folder: Location
    prefix: str
    step: int

    @property
    def keys(self) -> Location:
        return self._sparse / "key"

    @property
    def vectors(self) -> Location:
        return self._sparse / "emb_vector"

    @property
    def dense(self) -> Location:
        return self.folder / f"{self.prefix}_dense_{self.step}.model"

    @property
    def optimizer(self) -> Location:
        return self.folder / f"{self.prefix}_opt_dense_{self.step}.model"

    @property
    def _sparse(self) -> Location:
        return self.folder / f"{self.prefix}0_sparse_{self.step}.model"


def write_model_files(files: ModelFiles, tables: Tables, network: torch.nn.Module, group: Group) -> None:
    """Write the model from rank 0, to which the other ranks send their tables.

    The dense file is written last, so a model that has one is complete.
    """
    if not group.leads:
        for table in tables.local.values():
            for rows in tables.chunks(len(table)):
                dist.send(table[rows].cpu(), 0)
        return
    _write_vectors(files.vectors, tables)
    with files.keys.create() as stream:
        for rows in tables.chunks(tables.offsets[-1]):
            stream.write(np.arange(rows.start, rows.stop, dtype="<i8").tobytes())
    files.optimizer.write(b"")  # SGD has no state
    with files.dense.create() as stream:
        for weight in network.parameters():
            stream.write(_bytes(weight))


def _write_vectors(file: Location, tables: Tables) -> None:
    chunks = _collect(tables)
    try:
        with file.create() as stream:
            for chunk in chunks:
                stream.write(_bytes(chunk))
    except JobError:
        collections.deque(chunks, maxlen=0)  # the other ranks learn of the failure only after their last send
        raise


def _collect(tables: Tables) -> Iterator[torch.Tensor]:
    """Yield all vectors in the order of their keys, a chunk at a time."""
    for slot, (size, owner) in enumerate(zip(tables.sizes, tables.owners, strict=True)):
        for rows in tables.chunks(size):
            if slot in tables.local:
                yield tables.local[slot][rows]
            else:
                chunk = torch.empty(rows.stop - rows.start, tables.width)
                dist.recv(chunk, owner)
                yield chunk


def _bytes(values: torch.Tensor) -> bytes:
    return values.numpy(force=True).tobytes()
