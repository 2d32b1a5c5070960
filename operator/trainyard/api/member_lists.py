"""Converts between the members' records and the lists by position in which the first release stored its members.

The lists are still written, because that release's operator and its `trainyard` command cannot read a group without
them. That operator may lead for a moment during an upgrade. It then drops the records, and they are made anew here.
"""

from trainyard.api import roles
from trainyard.api.ray import RayCluster
from trainyard.api.status import Status


def with_records(status: Status) -> Status:
    """Return the status with a record for each member, made from the lists if it has no records."""
    group = status.group
    if not group or group.members:
        return status
    pods, joining = (dict(enumerate(group.ray.adopted)), set(group.ray.joining)) if group.ray else ({}, set())
    members = [
        roles.first_member(status.ray_cluster, place, serial).but(pod=pods.get(place) or None, joining=place in joining)
        for place, serial in enumerate(group.serials)
    ]
    return status.but(group=group.but(members=members))


def with_lists(status: Status) -> Status:
    """Return the status with the lists made from its records."""
    if not (group := status.group):
        return status
    by_id = {member.id: member.pod or "" for member in group.members if status.ray_cluster == RayCluster.KUBERAY}
    pods = [by_id.get(member_id, "") for member_id in range(max(by_id, default=-1) + 1)]
    ray = group.ray and group.ray.but(adopted=pods, joining=[member.id for member in group.members if member.joining])
    group = group.but(serials=[member.serial for member in group.members], ray=ray)
    return status.but(group=group, kube_ray_pods=pods or None)
