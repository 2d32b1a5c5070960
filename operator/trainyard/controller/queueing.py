"""Waiting for Kueue or a gang scheduler, and keeping Kueue's books straight.

Kueue keeps a group's quota, and its finalizer on the pods, for as long as a replacement might come.
"""

from collections.abc import Iterable
from dataclasses import replace

from trainyard.api.group import Stage
from trainyard.api.status import QUEUED, Phase, Status
from trainyard.controller import phases, progress, ray_group
from trainyard.controller.members import Member, group_of, replacing, with_group
from trainyard.controller.pods import Pod
from trainyard.controller.snapshot import Event, Snapshot, Step, Subject
from trainyard.controller.waiting import PATIENCE
from trainyard.runtimes import naming

LONGEST_POLL = 60.0
IGNORED = "Kueue has not taken up the pods, so they do not wait. Check that it runs, with its pod integration on."


def wanted_group(status: Status, snapshot: Snapshot) -> str | None:
    """The name of the Workload and of the PodGroup that the job may have now."""
    if not snapshot.job.spec.scheduling or status.finished or group_of(status).stage == Stage.DORMANT:
        return None
    return naming.pod_group_name(replace(snapshot.job, status=status))


def await_gates(status: Status, absent: list[Member], now: float) -> Step | None:
    """None unless Kueue has just admitted the group. It opens the pods' gates one by one."""
    pods = [member.pod for member in absent if member.pod]
    opened_by = min((pod.scheduled_at or now for pod in pods), default=now) + PATIENCE
    opening = 0 < sum(pod.gated for pod in pods) < len(pods) == len(group_of(status).serials)
    return Step(status, wake_at=(opened_by,)) if status.reason == QUEUED and opening and now < opened_by else None


def await_turn(status: Status, absent: list[Member], snapshot: Snapshot) -> Step | None:
    """None unless the whole group waits for its turn."""
    wish, group, now = snapshot.job.spec.scheduling, group_of(status), snapshot.now
    pods = [member.pod for member in absent if member.pod]
    whole = len(absent) == len(group.serials) and not any(pod.node for pod in pods)
    if not (wish and whole and group.stage == Stage.ASSEMBLING):
        return None
    cluster, made = ray_group.wanted_cluster(status, snapshot), max((pod.created for pod in pods), default=group.since)
    subject = None
    if wish.queue and cluster and not pods:
        subject = Subject("RayCluster", cluster)
        message = f"Waiting for the queue {wish.queue} to admit the RayCluster {cluster}, and for KubeRay's pods"
    elif wish.queue and sum(pod.gated for pod in pods) == len(absent):
        subject = Subject("Workload", wanted_group(status, snapshot) or "")
        message = f"Waiting in the queue {wish.queue}"
    elif wish.gang and pods:
        words = next((f": {pod.obstacle.message}" for pod in pods if pod.obstacle), "")
        message = f"Waiting for the {wish.gang} scheduler to place all pods at once{words}"
    else:
        return None
    # Replacements for a group that keeps its quota pass the gate at once.
    if status.phase != Phase.PENDING and status.reason != "Preempted" and now < made + PATIENCE:
        return Step(status, wake_at=(made + PATIENCE,))
    if subject and (complaint := snapshot.complaints.get(subject.name)):
        message += f": {complaint.message}"
    events = (Event(QUEUED, message),) if status.reason != QUEUED else ()
    poll = (now + min(max(PATIENCE, (now - made) / 4), LONGEST_POLL),) if subject else ()
    return Step(phases.say(status, Phase.PENDING, QUEUED, message), events, poll, ask_about=subject)


def regrouped(status: Status, members: list[Member], snapshot: Snapshot) -> Status | None:
    """With all new pods under a new name, if Kueue will never let the present group become whole.

    It hands back the quota of a pod that exits 0, and it drops its finalizer from the pods of a finished Workload.
    """
    finished = any(pod.succeeded for pod in _former(status, members, snapshot))
    dropped = any(m.pod and m.pod.gated and m.pod.ticket and not (m.pod.ticket.held or m.pod.deleting) for m in members)
    if not (finished or dropped):
        return None
    return with_group(replacing(status, members), admission=group_of(status).admission + 1)


def warn_if_ignored(status: Status, members: list[Member], snapshot: Snapshot) -> Step:
    wish = snapshot.job.spec.scheduling
    plain = wish and wish.queue and not ray_group.wanted_cluster(status, snapshot)
    ignored = plain and any(member.pod and member.pod.node and not member.pod.ticket for member in members)
    return progress.warn(status, {"QueueIgnored": IGNORED}) if ignored else Step(status)


def is_full(status: Status, members: list[Member], snapshot: Snapshot) -> bool:
    """A pod that is leaving still counts, and Kueue would delete its replacement as one too many."""
    former = _former(status, members, snapshot)
    return any(pod.succeeded or not (pod.released or (pod.deleting and not pod.node)) for pod in former)


def to_let_go(pods: Iterable[Pod], wanted: str | None) -> tuple[Pod, ...]:
    """Deleted pods that Kueue would hold for ever: of a group that is given up, or on a dead node."""
    held = ((pod, pod.ticket.group) for pod in pods if pod.deleting and pod.ticket and pod.ticket.held)
    return tuple(pod for pod, group in held if group != wanted or (pod.node and not (pod.released or pod.due_at)))


def to_close(pods: Iterable[Pod]) -> tuple[Pod, ...]:
    """The pod of a finished job that is to tell Kueue that no replacement will come. Its log stays."""
    staying = [pod for pod in pods if pod.ticket and pod.ticket.held and not pod.deleting]
    return () if any(pod.ticket and pod.ticket.closed for pod in staying) else tuple(staying[:1])


def _former(status: Status, members: list[Member], snapshot: Snapshot) -> list[Pod]:
    """Of the present group, and no members any more."""
    if not (wanted := wanted_group(status, snapshot)):
        return []
    names = {member.name for member in members}
    return [
        pod for pod in snapshot.pods.values() if pod.ticket and pod.ticket.group == wanted and pod.name not in names
    ]
