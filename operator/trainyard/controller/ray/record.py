"""Reads and changes `status.group.ray`, and which of the members are joining."""

from collections.abc import Collection

from trainyard.api.group import RayGroup
from trainyard.api.status import Status
from trainyard.controller.group import group_of, records_of, with_group

NOT_BEGUN = RayGroup()


def ray_of(status: Status) -> RayGroup:
    return (status.group and status.group.ray) or NOT_BEGUN


def with_ray(status: Status, **changes: object) -> Status:
    """Return the status with these fields of its Ray record changed. A job that has never begun has no such record."""
    ray = group_of(status).ray
    return with_group(status, ray=ray.but(**changes)) if ray else status  # type: ignore[arg-type]


def joining_ids(status: Status) -> set[int]:
    return {record.id for record in records_of(status) if record.joining}


def with_joining(status: Status, ids: Collection[int]) -> Status:
    """Return the status with exactly these members marked as joining."""
    members = [m if m.joining == (m.id in ids) else m.but(joining=m.id in ids) for m in records_of(status)]
    return with_group(status, members=members)
