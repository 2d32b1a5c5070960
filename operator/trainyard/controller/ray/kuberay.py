"""Adopts the pods that KubeRay makes as members, and dismisses them again."""

from dataclasses import replace

from trainyard.api import roles
from trainyard.api.group import MemberRecord, Stage
from trainyard.api.ray import MAIN_GROUP, RayCluster
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller.group import group_of, records_of, with_group, with_new_pods
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Subject
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.ray.record import ray_of, with_ray
from trainyard.runtimes import naming

PATIENCE = 8.0
"""How long KubeRay may take to make a pod before the status says that it has not."""


def wanted_cluster(status: Status, observation: Observation) -> str | None:
    """Return the name of the RayCluster that the job may have now."""
    if status.ray_cluster != RayCluster.KUBERAY or status.finished or group_of(status).stage == Stage.DORMANT:
        return None
    return naming.ray_cluster_name(replace(observation.job, status=status))


def adopt(status: Status, observation: Observation) -> Status:
    """Return the status with KubeRay's new pods given to the members that have none."""
    stage, pods = group_of(status).stage, observation.pods
    if not wanted_cluster(status, observation) or stage == Stage.STOPPING:
        return status
    dismissed = [name for name in ray_of(status).dismissed if name in pods]
    free = free_pods(status, observation)

    def filled(record: MemberRecord) -> MemberRecord:
        vacant = record.pod not in pods and (stage == Stage.ASSEMBLING or record.joining)
        if not (vacant and _is_adopted(status, record)):
            return record
        return record.but(pod=names.pop() if (names := free.get(record.group)) else None)

    return with_ray(with_group(status, members=list(map(filled, records_of(status)))), dismissed=dismissed)


def free_pods(status: Status, observation: Observation) -> dict[str | None, list[str]]:
    """Return the names of KubeRay's pods that no member has had: a worker's by its group, and the head's by None."""
    cluster = wanted_cluster(status, observation)
    taken = {*(record.pod for record in records_of(status)), *ray_of(status).dismissed}
    free: dict[str | None, list[str]] = {}
    for name, pod in sorted(observation.pods.items()):
        if pod.ray_cluster == cluster and name not in taken and not pod.deleting:
            free.setdefault(None if pod.role == roles.KUBERAY_HEAD.name else pod.group or MAIN_GROUP, []).append(name)
    return free


def dismiss(status: Status, leaving: list[Member]) -> Status:
    """Return the status with KubeRay's pods among these members marked, so that they are not adopted again."""
    if not (names := [member.name for member in leaving if member.role.adopted]):
        return status
    driver = {record.id for record in records_of(status) if not _is_adopted(status, record)}
    if any(member.role == roles.KUBERAY_HEAD for member in leaving):
        # A new head may come with a new RayCluster, and so with a new token, which the driver's pod reads only once.
        status = with_new_pods(status, driver - {member.record.id for member in leaving})
    ray, all_leave = ray_of(status), len(names) == len(records_of(status)) - len(driver)
    return with_ray(status, dismissed=[*ray.dismissed, *filter(None, names)], serial=ray.serial + all_leave)


def kept_pods(status: Status, observation: Observation) -> set[str]:
    """Return the RayCluster's pods that have not been dismissed. KubeRay would only make them again."""
    if not (cluster := wanted_cluster(status, observation)):
        return set()
    return {pod.name for pod in observation.pods.values() if pod.ray_cluster == cluster} - {*ray_of(status).dismissed}


def late_cluster(status: Status, observation: Observation) -> tuple[Subject, Obstacle] | None:
    """Return the RayCluster and what holds it up, if it lacks pods that it should have by now."""
    if not (cluster := wanted_cluster(status, observation)):
        return None
    group, ray = group_of(status), ray_of(status)
    since = max(group.since, group.retry_at or 0, ray.lost_at or 0)
    complete = all(record.pod for record in group.members if _is_adopted(status, record))
    if complete or observation.now < since + PATIENCE:
        return None
    complaint = observation.complaints.get(cluster)
    cause = complaint.message if complaint else "check that its operator runs and watches this namespace"
    message = f"KubeRay has not made all pods of the RayCluster {cluster}: {cause}"
    return Subject("RayCluster", cluster), Obstacle(Reason.KUBE_RAY_WAITING, message)


def _is_adopted(status: Status, record: MemberRecord) -> bool:
    return roles.role_of(status.ray_cluster, record).adopted
