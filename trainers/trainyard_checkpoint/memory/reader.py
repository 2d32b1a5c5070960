"""Reading a snapshot's tensors, as a checkpoint's are read."""

from __future__ import annotations

import torch

from trainyard_checkpoint.format.manifest import Manifest
from trainyard_checkpoint.memory.segments import Segment
from trainyard_checkpoint.reading.tensors import Read, Reader
from trainyard_checkpoint.state import shards


class SnapshotReader(Reader):
    """A piece's `rank` is the number of the segment that holds it."""

    def __init__(self, manifest: Manifest, segments: list[Segment]) -> None:
        super().__init__(manifest, "the snapshot in memory")
        self._segments = segments

    def lend(self, path: str) -> torch.Tensor | None:
        pieces = self._pieces[path]
        if len(pieces) != 1 or list(pieces[0].sizes) != list(self._tensors[path]["shape"]):
            return None
        return self._segments[pieces[0].rank].view(pieces[0].start, self.dtype(path), pieces[0].sizes)

    def carry_out(self, reads: list[Read]) -> None:
        for piece, dtype, copies in reads:
            data = self._segments[piece.rank].view(piece.start, dtype, piece.sizes)
            for offsets, view in copies:
                view.copy_(shards.region(data, offsets, view.shape))
