"""Chooses the kind of Ray cluster, and keeps track of its head."""

import re

from trainyard.api.group import RayGroup
from trainyard.api.ray import RayCluster
from trainyard.api.status import Status
from trainyard.controller.group import with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.ray.record import ray_of, with_ray


def begin(status: Status, observation: Observation) -> Status:
    """Return the status with its kind of cluster chosen, unless it has one, and with no head yet."""
    spec = observation.job.spec
    # KubeRay's pods use Ray before the agent could install it.
    installs_ray = any(re.match(r"ray\b(?!-)", line, re.IGNORECASE) for line in spec.pip or [])
    suits = observation.has_kuberay and not (installs_ray or spec.elastic)
    default = RayCluster.KUBERAY if suits or spec.autoscales else RayCluster.PODS
    cluster = status.ray_cluster or (spec.ray and spec.ray.cluster) or default
    return with_group(status, ray=RayGroup(serial=ray_of(status).serial)).but(ray_cluster=cluster)


def follow_head(status: Status, members: list[Member]) -> Status:
    """Return the status with the current head. Nodes that have joined another head leave it, and keep their pods."""
    head = next((member for member in members if member.role.heads), None)
    if not head or (head.pod and head.usable and head.pod.uid == ray_of(status).head):
        return status
    if head.pod and head.usable and head.report:
        return with_ray(status, head=head.pod.uid, address=head.report.address)
    return with_ray(status, head=None, address=None)
