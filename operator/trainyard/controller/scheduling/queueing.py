"""Waits for Kueue or a gang scheduler, and makes sure that Kueue gives back the quota of pods that are gone.

Kueue keeps a group's quota, and its finalizer on the pods, for as long as a replacement might come.
"""

from collections.abc import Iterable
from dataclasses import replace

from trainyard.api.group import Stage
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller import phases, warnings
from trainyard.controller.group import group_of, rank_count, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event, Subject, growing_pause
from trainyard.controller.pods.state import PodState
from trainyard.controller.runtime import Runtime
from trainyard.controller.scheduling.obstacles import PATIENCE
from trainyard.runtimes import naming

LONGEST_POLL = 60.0
IGNORED = "Kueue has not taken up the pods, so they do not wait. Check that it runs, with its pod integration on."


def wanted_group(status: Status, observation: Observation) -> str | None:
    """Return the name of the Workload and of the PodGroup that the job may have now."""
    if not observation.job.spec.scheduling or status.finished or group_of(status).stage == Stage.DORMANT:
        return None
    return naming.pod_group_name(replace(observation.job, status=status))


def await_gates(status: Status, absent: list[Member], now: float) -> Decision | None:
    """Keep the status while Kueue opens an admitted group's gates, one by one. Return None at any other time."""
    pods = [member.pod for member in absent if member.pod]
    opened_by = min((pod.scheduled_at or now for pod in pods), default=now) + PATIENCE
    opening = 0 < sum(pod.gated for pod in pods) < len(pods) == rank_count(status)
    if status.reason == Reason.QUEUED and opening and now < opened_by:
        return Decision(status, wake_at=(opened_by,))
    return None


def await_turn(status: Status, absent: list[Member], observation: Observation, runtime: Runtime) -> Decision | None:
    """Say that the whole group waits for a queue or a gang scheduler. Return None if it does not."""
    scheduling, group, now = observation.job.spec.scheduling, group_of(status), observation.now
    pods = [member.pod for member in absent if member.pod]
    whole = len(absent) == rank_count(status) and not any(pod.node for pod in pods)
    if not (scheduling and whole and group.stage == Stage.ASSEMBLING):
        return None
    owner, subject = runtime.pod_owner(status, observation), None
    if scheduling.queue and owner and not pods:
        subject = owner
        message = f"Waiting for the queue {scheduling.queue} to admit the {owner.kind} {owner.name}, and for its pods"
    elif scheduling.queue and sum(pod.gated for pod in pods) == len(absent):
        subject = Subject("Workload", wanted_group(status, observation) or "")
        message = f"Waiting in the queue {scheduling.queue}"
    elif scheduling.gang and pods:
        words = next((f": {pod.obstacle.message}" for pod in pods if pod.obstacle), "")
        message = f"Waiting for the {scheduling.gang} scheduler to place all pods at once{words}"
    else:
        return None
    # Replacements for a group that keeps its quota pass the gate at once.
    made = max((pod.created for pod in pods), default=group.since)
    if status.phase != Phase.PENDING and status.reason != Reason.PREEMPTED and now < made + PATIENCE:
        return Decision(status, wake_at=(made + PATIENCE,))
    if subject and (complaint := observation.complaints.get(subject.name)):
        message += f": {complaint.message}"
    events = (Event(Reason.QUEUED, message),) if status.reason != Reason.QUEUED else ()
    poll = (now + growing_pause(now - made, PATIENCE, LONGEST_POLL),) if subject else ()
    return Decision(phases.say(status, Phase.PENDING, Reason.QUEUED, message), events, poll, ask_about=subject)


def regrouped(status: Status, observation: Observation, runtime: Runtime) -> Status | None:
    """Return the status with all new pods in a new Workload, if Kueue will never let the present one become whole.

    Kueue hands back the quota of a pod that exits 0, and it drops its finalizer from the pods of a finished Workload.
    """
    if not observation.job.spec.scheduling:
        return None
    members = runtime.members(status, observation)
    finished = any(pod.succeeded for pod in _former_members(status, members, observation))
    dropped = any(m.pod and m.pod.gated and m.pod.kueue and not (m.pod.kueue.held or m.pod.deleting) for m in members)
    if not (finished or dropped):
        return None
    return with_group(runtime.replace(status, members), admission=group_of(status).admission + 1)


def warn_if_ignored(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Warn if a pod that should wait in a queue has got a node without Kueue's knowledge."""
    pods_queue = observation.job.spec.queue and not runtime.pod_owner(status, observation)
    ignored = pods_queue and any(member.pod and member.pod.node and not member.pod.kueue for member in members)
    return warnings.warn(status, {Reason.QUEUE_IGNORED: IGNORED}) if ignored else Decision(status)


def is_full(status: Status, members: list[Member], observation: Observation) -> bool:
    """Return whether Kueue still counts a pod that is leaving, and would delete its replacement as one too many."""
    former = _former_members(status, members, observation)
    return any(pod.succeeded or not (pod.released or (pod.deleting and not pod.node)) for pod in former)


def held_for_nothing(pods: Iterable[PodState], wanted: str | None) -> tuple[PodState, ...]:
    """Return the deleted pods that Kueue's finalizer would hold for ever: of an abandoned group, or on a dead node."""
    held = ((pod, pod.kueue.group) for pod in pods if pod.deleting and pod.kueue and pod.kueue.held)
    return tuple(pod for pod, group in held if group != wanted or (pod.node and not (pod.released or pod.due_at)))


def to_mark_final(pods: Iterable[PodState]) -> tuple[PodState, ...]:
    """Return the one pod of a finished job that is to tell Kueue that no replacement will come, unless one has."""
    staying = [pod for pod in pods if pod.kueue and pod.kueue.held and not pod.deleting]
    return () if any(pod.kueue and pod.kueue.closed for pod in staying) else tuple(staying[:1])


def _former_members(status: Status, members: list[Member], observation: Observation) -> list[PodState]:
    """Return the pods that belong to the present Workload, but are no members any more."""
    if not (wanted := wanted_group(status, observation)):
        return []
    names, pods = {member.name for member in members}, observation.pods.values()
    return [pod for pod in pods if pod.kueue and pod.kueue.group == wanted and pod.name not in names]
