"""Deciding which rank keeps which bytes of a snapshot, so that each is on two nodes. Rank 0 decides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from trainyard_checkpoint import errors
from trainyard_checkpoint.memory.segments import SLOTS, common_name, own_name, whole_blocks
from trainyard_checkpoint.saving.layout import share_out


class Offer(NamedTuple):
    """What one rank holds, and how much memory its pod has."""

    pod: str
    node: str
    shared: list[Any]
    """The path, offsets, sizes and length of each piece of the tensors that are sharded or replicated."""
    other_bytes: int
    spare_bytes: int
    swing_bytes: int
    """How far the rank's memory has been above what it is now."""
    reserved_bytes: int
    """What the pod's snapshots take already."""


class Duty(NamedTuple):
    """What one rank does for each snapshot."""

    common: list[int]
    """The indexes of its offered pieces that every rank holds. Its other pieces go into its own segment."""
    kept: list[int]
    """Those of the common pieces that it keeps for its pod, in the common segment that has its `place`."""
    place: int
    """The rank's number within its pod."""
    commons: int
    holder: int | None
    """The rank that keeps a copy of this rank's own segment. There is none in a job of one pod."""
    wards: list[int]
    """The ranks whose holder this rank is."""
    names: list[str]
    """All the segments of its pod."""


def ranks_by_pod(pods: Sequence[str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for rank, pod in enumerate(pods):
        found.setdefault(pod, []).append(rank)
    return found


def assign(offers: Sequence[Offer]) -> list[Duty]:
    """Return each rank's duty, or raise SnapshotsOff if some pod lacks the memory."""
    pods = ranks_by_pod([offer.pod for offer in offers])
    indexes = [{(p[0], *p[1], *p[2]): index for index, p in enumerate(offer.shared)} for offer in offers]
    common = [key for key in indexes[0] if all(key in held for held in indexes)]
    pieces = [offers[0].shared[indexes[0][key]] for key in common]
    shares = share_out([pieces] * min(map(len, pods.values())))
    common_bytes = sum(piece[3] for piece in pieces)
    own_bytes = [whole_blocks(o.other_bytes + sum(piece[3] for piece in o.shared) - common_bytes) for o in offers]
    holders = holders_of(offers)
    wards: list[list[int]] = [[] for _ in offers]
    for rank, holder in enumerate(holders):
        if holder is not None:
            wards[holder].append(rank)

    duties: dict[int, Duty] = {}
    for ranks in pods.values():
        owners = [owner for rank in ranks for owner in (rank, *wards[rank])]
        _check_room(
            len(SLOTS) * (common_bytes + sum(own_bytes[o] for o in owners)), [offers[r] for r in ranks], ranks[0]
        )
        names = [*map(common_name, range(len(shares))), *map(own_name, owners)]
        for place, rank in enumerate(ranks):
            numbers = [indexes[rank][key] for key in common]
            kept = [numbers[chosen] for chosen in shares[place]] if place < len(shares) else []
            duties[rank] = Duty(numbers, kept, place, len(shares), holders[rank], wards[rank], names)
    return [duties[rank] for rank in range(len(offers))]


def holders_of(offers: Sequence[Offer]) -> list[int | None]:
    """Return for each rank one on another node or, if the job has one node, in another pod. The load is spread."""
    places = [offer.node for offer in offers] if len({o.node for o in offers}) > 1 else [o.pod for o in offers]
    [(fullest, shift)] = Counter(places).most_common(1)
    order = sorted(range(len(offers)), key=places.__getitem__)
    elsewhere = [rank for rank in order if places[rank] != fullest]
    holders: dict[int, int] = {}
    for at, rank in enumerate(order if elsewhere else ()):
        holder = order[(at + shift) % len(order)]
        holders[rank] = holder if places[holder] != places[rank] else elsewhere[at % len(elsewhere)]
    return [holders.get(rank) for rank in range(len(offers))]


def _check_room(needed: int, pod: list[Offer], first_rank: int) -> None:
    spare = min(offer.spare_bytes for offer in pod) - sum(offer.swing_bytes for offer in pod)
    if needed > (room := max(0, spare) + pod[0].reserved_bytes):
        sizes = f"{needed / 1e6:,.0f} MB in the pod of rank {first_rank}, where {room / 1e6:,.0f} MB is spare"
        raise errors.no_snapshots(f"they need {sizes}. Raise resources.limits.memory")
