"""Reads and changes `status.group`, the operator's own record of a job."""

import itertools
from collections.abc import Collection, Iterator

from trainyard.api.group import Group, MemberRecord, Sizing
from trainyard.api.ray import RayCluster
from trainyard.api.spec import Spec
from trainyard.api.status import Status

MAX_AVOIDED = 16
FIXED_SIZE = Sizing()


def group_of(status: Status) -> Group:
    assert status.group is not None, "reconcile() gives every unfinished job a group"
    return status.group


def with_group(status: Status, **changes: object) -> Status:
    """Return the status with these fields of its group changed."""
    return status.but(group=group_of(status).but(**changes))  # type: ignore[arg-type]


def size_of(status: Status) -> Sizing:
    return (status.group and status.group.size) or FIXED_SIZE


def with_size(status: Status, **changes: object) -> Status:
    """Return the status with these fields of its sizing changed. A job whose ranks are fixed has no sizing."""
    size = group_of(status).size
    return with_group(status, size=size.but(**changes)) if size else status  # type: ignore[arg-type]


def is_admitted_whole(status: Status, spec: Spec) -> bool:
    """Return whether another controller holds the number of pods fixed, so that a new `nodes` needs new pods."""
    return bool(spec.queue) or status.ray_cluster == RayCluster.KUBERAY


def records_of(status: Status) -> list[MemberRecord]:
    return status.group.members if status.group else []


def free_ids(status: Status) -> Iterator[int]:
    """Return the ids that no member has, from the lowest on and without end."""
    taken = {record.id for record in records_of(status)}
    return (member_id for member_id in itertools.count() if member_id not in taken)


def rank_count(status: Status) -> int:
    """Return how many members have a rank."""
    return sum(record.rank is not None for record in records_of(status))


def with_new_pods(status: Status, member_ids: Collection[int]) -> Status:
    """Return the status with a new pod named for each of these members. Their old pods become strays."""
    members = [m.but(serial=m.serial + 1, pod=None) if m.id in member_ids else m for m in records_of(status)]
    return with_group(status, members=members)


def avoiding(status: Status, nodes: list[str]) -> Status:
    """Return the status with these nodes among those that new pods stay away from."""
    return with_group(status, avoid=list(dict.fromkeys(group_of(status).avoid + nodes))[-MAX_AVOIDED:])
