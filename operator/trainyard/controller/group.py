"""Reads and changes `status.group`, the operator's own record of a job."""

from collections.abc import Collection

from trainyard.api.group import Group, MemberRecord
from trainyard.api.status import Status

MAX_AVOIDED = 16


def group_of(status: Status) -> Group:
    assert status.group is not None, "reconcile() gives every unfinished job a group"
    return status.group


def with_group(status: Status, **changes: object) -> Status:
    """Return the status with these fields of its group changed."""
    return status.but(group=group_of(status).but(**changes))  # type: ignore[arg-type]


def records_of(status: Status) -> list[MemberRecord]:
    return status.group.members if status.group else []


def with_new_pods(status: Status, member_ids: Collection[int]) -> Status:
    """Return the status with a new pod named for each of these members. Their old pods become strays."""
    members = [m.but(serial=m.serial + 1, pod=None) if m.id in member_ids else m for m in records_of(status)]
    return with_group(status, members=members)


def avoiding(status: Status, nodes: list[str]) -> Status:
    """Return the status with these nodes among those that new pods stay away from."""
    return with_group(status, avoid=list(dict.fromkeys(group_of(status).avoid + nodes))[-MAX_AVOIDED:])
