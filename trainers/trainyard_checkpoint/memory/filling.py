"""Laying a rank's pieces out in the segments of a slot, and sealing those segments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from trainyard_checkpoint.format import documents
from trainyard_checkpoint.memory.copying import Pair
from trainyard_checkpoint.memory.holdings import Held
from trainyard_checkpoint.memory.segments import Identity, Segment, whole_blocks
from trainyard_checkpoint.saving.staging import ALIGNMENT


class Filling:
    """The pieces in one segment, from one snapshot to the next one in its slot."""

    def __init__(self, segment: Segment) -> None:
        self.segment, self.length = segment, 0
        self.pairs: list[Pair] = []
        self._starts: list[int] = []
        self._views: dict[object, torch.Tensor] = {}

    def begin(self, pieces: Sequence[Held]) -> None:
        """Reserve room for the pieces, and give each a view of its place."""
        self._starts, end = [], 0
        for held in pieces:
            self._starts.append(end)
            end += -(-held.length // ALIGNMENT) * ALIGNMENT
        grows, self.length = whole_blocks(end) > self.length, whole_blocks(end)
        self.segment.begin(self.length, pin=any(held.data.is_cuda for held in pieces))
        known, places = (
            {} if grows else self._views,
            [(at, h.data.dtype, h.shape) for at, h in zip(self._starts, pieces)],
        )
        views = [known[place] if place in known else self.segment.view(*place) for place in places]
        self._views, self.pairs = dict(zip(places, views)), list(zip(pieces, views))

    def index(self, identity: Identity, checksum: int, of_rank: dict[str, Any]) -> bytes:
        pieces = [(held.path, held.offsets, held.shape, start) for (held, _), start in zip(self.pairs, self._starts)]
        content = {"snapshot": identity, "length": self.length, "checksum": checksum, "pieces": pieces, "rank": of_rank}
        return documents.seal(content)
