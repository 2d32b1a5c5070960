"""Sending whole segments between ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.memory.placement import ranks_by_pod
from trainyard_checkpoint.memory.segments import Folder, Segment
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.state import shards


class Outgoing(NamedTuple):
    segment: Segment
    length: int
    to: int


class Incoming(NamedTuple):
    segment: Segment
    source: int


def plan_transfers(
    step: int, pods: Sequence[str], sound: Sequence[list[str]], needs: Sequence[list[str]]
) -> list[list[list[Any]]]:
    """Return for each rank the segments that it sends and those that it receives, so that each pod has its needs."""
    sources: dict[str, list[int]] = {}
    for rank, names in enumerate(sound):
        for name in names:
            sources.setdefault(name, []).append(rank)
    plans: list[list[list[Any]]] = [[[], []] for _ in pods]
    for number, ranks in enumerate(ranks_by_pod(pods).values()):
        present = {name for rank in ranks for name in sound[rank]}
        needed = {name: rank for rank in ranks for name in needs[rank]}
        for name in sorted(needed.keys() - present):
            if name not in sources:
                raise JobError(errors.SNAPSHOT_LOST, f"no pod has {name} of the snapshot of step {step}")
            source = sources[name][number % len(sources[name])]
            plans[source][0].append([name, needed[name]])
            plans[needed[name]][1].append([name, source])
    return plans


def move(ranks: Ranks, folder: Folder, slot: int, plan: Callable[[], list[list[list[Any]]]]) -> None:
    """Carry out the transfers that `plan` returns on rank 0, and check what has arrived. Every rank calls this."""
    sends, receives = ranks.scatter(ranks.each(lambda: plan() if ranks.leads else []))
    outgoing = [(folder.segment(slot, name), rank) for name, rank in sends]
    incoming = [Incoming(folder.segment(slot, name), rank) for name, rank in receives]
    transfer(ranks, [Outgoing(segment, segment.index()["length"], rank) for segment, rank in outgoing], incoming)

    def check() -> None:
        for segment, source in incoming:
            if not segment.is_sound():
                raise JobError(errors.SNAPSHOT_LOST, f"{segment} of the snapshot arrived damaged from rank {source}")

    ranks.each(check)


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
