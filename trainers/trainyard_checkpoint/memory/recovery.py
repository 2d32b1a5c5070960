"""Finding the newest snapshot that is whole, and bringing each rank the segments that its pod lacks."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import Head, Owner
from trainyard_checkpoint.format import naming
from trainyard_checkpoint.format.manifest import Manifest, Piece
from trainyard_checkpoint.memory import resizing
from trainyard_checkpoint.memory.placement import ranks_by_pod
from trainyard_checkpoint.memory.segments import SLOTS, Folder, Identity, Segment, common_name, own_name
from trainyard_checkpoint.memory.transfers import move, plan_transfers
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.warning import warn

VOLUME, SINCE = "TRAINYARD_MEMORY", "TRAINYARD_MEMORY_SINCE"
"""The agent sets these: the pod's folder for snapshots, and the first attempt whose snapshots may be used."""


class Found(NamedTuple):
    """A snapshot of which this rank's pod has all that the rank needs."""

    identity: Identity
    slot: int
    segments: list[Segment]
    """The rank's own segment, and then the common ones."""
    indexes: list[dict[str, Any]]
    resized: resizing.Resized | None = None
    """Set if another number of ranks took the snapshot. The own segment is then rank 0's."""

    @property
    def memo(self) -> dict[str, Any]:
        return dict(self.indexes[0]["rank"]["memo"])

    def manifest(self) -> Manifest:
        """Return the snapshot as a checkpoint of this rank's state, whose files are the segments."""
        if self.resized:
            return self.resized.manifest
        state = self.indexes[0]["rank"]
        pieces = [
            Piece(path, offsets, sizes, number, start, 0)
            for number, index in enumerate(self.indexes)
            for path, offsets, sizes, start in index["pieces"]
        ]
        tree, identity = {"dict": list(state["trees"].items())}, self.identity
        return Manifest(
            identity.step, identity.ranks, "", "", state["outline"], {}, tree, state["tensors"], pieces, {}, []
        )


def folder_for(settings: Settings, ranks: Ranks) -> Folder | None:
    """Return the pod's folder for this location, or None on all ranks if any has no memory volume."""
    volume = os.environ.get(VOLUME, "") if settings.memory and Owner.from_environment().uid else ""
    if ranks.on_any(not volume):
        return None
    # Ranks that have formed no group each need a folder. Rank 0's is also a group's, since a job may shrink to it.
    return Folder(volume, [settings.uri, os.environ.get("RANK", "0") if ranks.size == 1 else "0"])


def may_use(identity: Identity, head: Head, uid: str, since: int) -> bool:
    """Return whether a snapshot goes on from what is in storage. `head` is the location's, before this run's claim."""
    newest = naming.order_of(head.checkpoints[0]) if head.checkpoints else (0, 0)
    ours = head.owner.uid == uid and identity.claim <= head.number
    return ours and identity.attempt >= since and identity[:2] >= newest


def recover(ranks: Ranks, folder: Folder, head: Head) -> Found | None:
    """Return the newest snapshot that all ranks can load. Every rank calls this, and only rank 0's `head` counts."""
    surveys = ranks.gather([folder.pod, list(_survey(folder))])
    pods = [pod for pod, _ in surveys]
    seen = {(Identity(*fields), slot) for _, entries in surveys for slot, _, fields in entries if fields}
    uid, since = Owner.from_environment().uid, int(os.environ.get(SINCE) or 0)
    usable = sorted((pair for pair in seen if may_use(pair[0], head, uid, since)), reverse=True)
    problems = [
        f"the index of {name} is damaged" for _, entries in surveys for _, name, fields in entries if not fields
    ]
    lost: list[str] = []
    found = None
    for fields, slot in ranks.broadcast(usable):
        identity = Identity(*fields)
        held = [[name for at, name, of in entries if (at, of) == (slot, list(identity))] for _, entries in surveys]
        ours = ranks.scatter(_share_checks(pods, held))
        checked = ranks.gather({name: folder.segment(slot, name).is_sound() for name in ours})
        problems += [f"{name} of step {identity.step} is damaged" for c in checked for name in c if not c[name]]
        try:
            found = _complete(ranks, folder, identity, slot, pods, [[name for name in c if c[name]] for c in checked])
            break
        except JobError as error:
            lost.append(error.message)
    if ranks.leads and (problems or (lost and not found)):
        outcome = f"going on from the snapshot of step {found.identity.step}" if found else "going back to storage"
        warn(errors.SNAPSHOT_LOST, f"{outcome}: {'; '.join(dict.fromkeys([*problems[:2], *lost[:1]]))}")
    return found


def _survey(folder: Folder) -> Iterable[list[Any]]:
    """Yield the slot, the name and the identity of each sealed segment. The identity is None if it cannot be read."""
    for slot in SLOTS:
        for name in folder.sealed(slot):
            identity = None
            with contextlib.suppress(JobError, OSError):
                identity = folder.segment(slot, name).index()["snapshot"]
            yield [slot, name, identity]


def _share_checks(pods: Sequence[str], held: Sequence[list[str]]) -> list[list[str]]:
    """Return for each rank the segments of its pod that it is to check."""
    shares = {
        rank: held[ranks[0]][place :: len(ranks)]
        for ranks in ranks_by_pod(pods).values()
        for place, rank in enumerate(ranks)
    }
    return [shares[rank] for rank in range(len(pods))]


def plan_repair(identity: Identity, pods: Sequence[str], sound: Sequence[list[str]]) -> list[list[list[Any]]]:
    """Return for each rank the segments that it sends and those that it receives, each with the other rank."""
    needs = [[own_name(rank if identity.ranks == len(pods) else 0)] for rank in range(len(pods))]
    for ranks in ranks_by_pod(pods).values():
        for common in range(identity.commons):
            needs[ranks[common % len(ranks)]].append(common_name(common))
    return plan_transfers(identity.step, pods, sound, needs)


def _complete(
    ranks: Ranks, folder: Folder, identity: Identity, slot: int, pods: list[str], sound: list[list[str]]
) -> Found:
    """Bring each pod the segments that it lacks, or raise on all ranks."""
    move(ranks, folder, slot, lambda: plan_repair(identity, pods, sound))
    same_size = identity.ranks == ranks.size
    names = [own_name(ranks.rank if same_size else 0), *map(common_name, range(identity.commons))]
    segments = [folder.segment(slot, name) for name in names]
    indexes = [segment.index() for segment in segments]
    for segment, index in zip(segments, indexes):
        segment.content(index["length"])
    resized = None if same_size else resizing.merged(ranks, folder, identity, slot, pods, sound)
    return Found(identity, slot, segments, indexes, resized)
