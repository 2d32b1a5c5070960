"""Carrying a snapshot over to another number of ranks: those that leave hand over, and the new ones gather."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.format.manifest import Manifest, Piece
from trainyard_checkpoint.memory.reader import SnapshotReader
from trainyard_checkpoint.memory.segments import Folder, Identity, Segment, common_name, own_name
from trainyard_checkpoint.memory.transfers import move, plan_transfers
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.reading.tensors import Read
from trainyard_checkpoint.saving.layout import Description, lay_out
from trainyard_checkpoint.state import randomness, shards


class Resized(NamedTuple):
    """A snapshot of another number of ranks, seen as one checkpoint whose files are its segments."""

    manifest: Manifest
    folder: Folder
    slot: int
    names: list[str]
    """The segments' names. Every pod has the first `at_hand` of them: the common ones, and rank 0's."""
    at_hand: int
    pods: list[str]
    sound: list[list[str]]
    """Each rank's pod, and the segments that each rank has found sound. Only rank 0 knows them."""


def pass_on(ranks: Ranks, folder: Folder, slot: int, stays: bool, holder: int | None) -> bool:
    """Send to ranks that stay the segments that would leave with both their holders. Return whether all are safe."""
    fates = ranks.gather([stays, holder])
    try:
        move(ranks, folder, slot, lambda: plan_handover(fates))
    except JobError:
        return False
    return True


def plan_handover(fates: Sequence[Any]) -> list[list[list[Any]]]:
    """Return each rank's sends and receives, from whether each rank stays and which rank holds its copy."""
    staying = [rank for rank, (stays, _) in enumerate(fates) if stays]
    if not staying:
        raise JobError(errors.SNAPSHOT_LOST, "no pod stays")
    plans: list[list[list[Any]]] = [[[], []] for _ in fates]
    for rank, (stays, holder) in enumerate(fates):
        if not (stays or (holder is not None and fates[holder][0])):
            heir = staying[rank % len(staying)]
            plans[rank][0].append([own_name(rank), heir])
            plans[heir][1].append([own_name(rank), rank])
    return plans


def merged(
    ranks: Ranks, folder: Folder, identity: Identity, slot: int, pods: list[str], sound: list[list[str]]
) -> Resized:
    """Have rank 0 make one manifest of the earlier ranks' segments, or raise on all ranks if a needed one is lost."""
    commons, owns = list(map(common_name, range(identity.commons))), list(map(own_name, range(identity.ranks)))
    describers = {name: rank for rank, names in enumerate(sound) for name in set(names).intersection(owns)}
    ours = ranks.scatter([[name for name in names if describers.get(name) == rank] for rank, names in enumerate(sound)])
    gathered = ranks.gather({name: _described(folder.segment(slot, name)) for name in ours})

    def merge() -> Manifest:
        found = {name: described for of_rank in gathered for name, described in of_rank.items()}
        common_pieces = [folder.segment(slot, name).index()["pieces"] for name in commons]
        return _manifest(identity, common_pieces, [found.get(name) for name in owns])

    manifest = Manifest(*ranks.leader(merge))
    manifest = manifest._replace(pieces=[Piece(*piece) for piece in manifest.pieces])
    return Resized(manifest, folder, slot, commons + owns, len(commons) + 1, pods, sound)


class GatheringReader(SnapshotReader):
    """Puts off all reads until the ranks have fetched from each other the segments that they need."""

    def __init__(self, ranks: Ranks, resized: Resized) -> None:
        super().__init__(resized.manifest, [resized.folder.segment(resized.slot, name) for name in resized.names])
        self._ranks, self._resized = ranks, resized
        self._reads: list[Read] = []

    def lend(self, path: str) -> torch.Tensor | None:
        at_hand = all(piece.rank < self._resized.at_hand for piece in self._pieces[path])
        return super().lend(path) if at_hand else None

    def carry_out(self, reads: list[Read]) -> None:
        self._reads += reads

    def finish(self) -> None:
        manifest, folder, slot, names, at_hand, pods, sound = self._resized
        lacking = sorted({read.piece.rank for read in self._reads if read.piece.rank >= at_hand})
        needs = self._ranks.gather([names[number] for number in lacking])
        move(self._ranks, folder, slot, lambda: plan_transfers(manifest.step, pods, sound, needs))
        for segment in (self._segments[number] for number in lacking):
            segment.content(segment.index()["length"])
        super().carry_out(self._reads)


def _described(segment: Segment) -> list[Any]:
    """Return the description of the rank that a segment is of, and the segment's pieces."""
    index = segment.index()
    state, (replicated, buffers, compared) = index["rank"], index["rank"]["compared"]
    hashes = {path: hashlib.sha256() for path in compared}
    segment.content(index["length"])
    for path, _, sizes, start in index["pieces"]:
        if path in hashes:
            hashes[path].update(
                shards.memory(segment.view(start, getattr(torch, state["tensors"][path]["dtype"]), sizes))
            )
    digests = {path: found.hexdigest() for path, found in hashes.items()}
    return [[state["trees"], state["tensors"], state["outline"], replicated, buffers, digests, []], index["pieces"]]


def _manifest(identity: Identity, common_pieces: list[Any], owns: list[Any]) -> Manifest:
    """Return the manifest. A rank's segment may be lost if the ranks hold no shards, since rank 0's state is used."""
    present = {rank: (Description(*own[0]), own[1]) for rank, own in enumerate(owns) if own}
    pieces = [
        Piece(path, offsets, sizes, number, start, 0)
        for number, of_segment in enumerate(common_pieces)
        for path, offsets, sizes, start in of_segment
    ]
    sharded, owner_of = False, dict[object, int]()
    for rank, (description, own_pieces) in present.items():
        for path, offsets, sizes, start in own_pieces:
            is_shard = path not in description.digests and path != randomness.path_of(rank)
            sharded = sharded or is_shard
            if owner_of.setdefault((path, *offsets) if is_shard else (path,), rank) == rank:
                pieces.append(Piece(path, offsets, sizes, len(common_pieces) + rank, start, 0))
    if sharded and (lost := [rank for rank in range(len(owns)) if rank not in present]):
        raise JobError(errors.SNAPSHOT_LOST, f"no pod has {own_name(lost[0])} of the snapshot of step {identity.step}")
    layout = lay_out([description for description, _ in present.values()])
    return Manifest(
        identity.step,
        identity.ranks,
        "",
        "",
        layout.outline,
        {},
        layout.tree,
        layout.tensors,
        pieces,
        {},
        layout.differing,
    )
