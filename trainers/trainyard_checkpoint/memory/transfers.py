"""Sending whole segments between ranks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch

from trainyard_checkpoint.memory.segments import Segment
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.state import shards


class Outgoing(NamedTuple):
    segment: Segment
    length: int
    to: int


class Incoming(NamedTuple):
    segment: Segment
    source: int


def transfer(ranks: Ranks, outgoing: Sequence[Outgoing], incoming: Sequence[Incoming]) -> None:
    """Copy the segments. Every rank calls this, and once it returns on any, all copies are whole.

    Two ranks must list the segments between them in the same order.
    """
    indexes = [torch.frombuffer(bytearray(out.segment.sealed_index()), dtype=torch.uint8) for out in outgoing]
    sizes = [torch.zeros(2, dtype=torch.int64, device="cpu") for _ in incoming]
    ranks.exchange(
        [(torch.tensor([out.length, len(index)], device="cpu"), out.to) for out, index in zip(outgoing, indexes)],
        [(size, source) for size, (_, source) in zip(sizes, incoming)],
    )
    lengths = [int(size[0]) for size in sizes]
    received = [torch.empty(int(size[1]), dtype=torch.uint8, device="cpu") for size in sizes]

    def reserve() -> None:
        for (segment, _), length in zip(incoming, lengths):
            segment.begin(length)

    def seal() -> None:
        for (segment, _), index in zip(incoming, received):
            segment.seal(bytes(shards.memory(index)))

    ranks.each(reserve)
    ranks.exchange(
        [(data, o.to) for o, index in zip(outgoing, indexes) for data in (o.segment.content(o.length), index)],
        [
            (data, i.source)
            for i, n, index in zip(incoming, lengths, received)
            for data in (i.segment.content(n), index)
        ],
    )
    ranks.each(seal)
