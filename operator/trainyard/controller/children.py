"""Decides what to create, end or delete so that the job's children match its status."""

from dataclasses import replace

from trainyard.api.group import Stage
from trainyard.api.model import epoch
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller.group import group_of, size_of
from trainyard.controller.liveness import LAST_UPLOAD_SECONDS
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Actions, Prune, Removal
from trainyard.controller.pods.state import PodState
from trainyard.controller.runtime import Runtime
from trainyard.controller.scheduling import queueing
from trainyard.runtimes import objects, scheduling

SIDECAR_SECONDS = 5
"""How long after the job's end a user's sidecar may keep a pod whose agent has exited."""
EXIT_SECONDS = LAST_UPLOAD_SECONDS + 15
"""How long any other pod has to end by itself. A pod that the operator ends shows as Failed, whatever its job did."""
OVERDUE_SECONDS = 10
"""How long after its grace period a pod is taken to be on a dead node, which would leave it Terminating for ever."""


def actions_for(status: Status, observation: Observation, runtime: Runtime) -> Actions:
    pods, now, spec = observation.pods.values(), observation.now, observation.job.spec
    owner = runtime.pod_owner(status, observation)
    members = [member for member in runtime.members(status, observation) if owner or not member.role.adopted]
    kept = {member.name for member in members} | runtime.kept_pods(status, observation)
    strays = [pod for pod in pods if pod.name not in kept and _lingers(pod, observation, runtime)]
    overdue = [pod for pod in pods if now >= _overdue_at(pod)]
    if status.finished:
        actions = _release(status, members, observation)
    else:
        actions = _advance(status, members, observation, runtime)
    pod_group, prune = queueing.wanted_group(status, observation), runtime.prunes(status, observation)
    if spec.gang:
        prune += (Prune(scheduling.POD_GROUP_VERSIONS[spec.gang], "PodGroup", pod_group),)
    return replace(
        actions,
        delete=(*actions.delete, *(Removal(pod, 1) for pod in strays), *(Removal(pod, 0) for pod in overdue)),
        relabel=_relabelled(members) if status.group and status.group.size and not status.finished else (),
        remove_finalizer=queueing.held_for_nothing(pods, pod_group),
        mark_final=queueing.to_mark_final(pods) if status.finished else (),
        prune=prune,
        delete_job=now >= _expiry(status, observation),
    )


def after_deletion(pods: list[PodState], now: float) -> tuple[Actions, float | None]:
    """Return the actions for a deleted job's pods, and when to look at them again.

    The garbage collector deletes the pods, but Kueue's finalizer would keep them, and with them their quota.
    """
    queued = [pod for pod in pods if pod.kueue and pod.due_at]
    overdue = tuple(Removal(pod, 0) for pod in queued if now >= _overdue_at(pod))
    wake_at = min((at for at in map(_overdue_at, queued) if at > now), default=None)
    return Actions(delete=overdue, remove_finalizer=queueing.held_for_nothing(pods, None)), wake_at


def wake_times(status: Status, observation: Observation) -> tuple[float, ...]:
    """Return the times at which the actions may change though nothing else does."""
    times = tuple(map(_overdue_at, observation.pods.values()))
    if not status.finished:
        return times
    deadlines = {_exit_deadline(status, pod) for pod in observation.pods.values() if not pod.released}
    return (*times, *deadlines, _expiry(status, observation))


def _advance(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Actions:
    """Return the actions for an unfinished job: create the missing pods, or stop those that have no agent to do so."""
    group = group_of(status)
    if group.stage == Stage.STOPPING:
        entrypoints = [member.pod for member in members if member.pod and not (member.has_agent or member.stopped)]
        return Actions(end=tuple(pod for pod in entrypoints if not (pod.told_to_end or pod.deleting)))
    missing = [member for member in members if not member.pod and _needs_pod(member, status, observation.now)]
    missing.sort(key=lambda member: member.record.rank is None)
    if group.stage == Stage.DORMANT or observation.now < (group.retry_at or 0) or not missing:
        return Actions()
    if queueing.is_full(status, members, observation):
        return Actions()
    job, settings = replace(observation.job, status=status), observation.settings
    ours = [member for member in missing if not member.role.adopted] if runtime.may_create(members) else []
    return Actions(
        shared=tuple(objects.shared(job, settings)),
        shared_exist=any(record.serial for record in group.members) or len(missing) < len(members),
        create=tuple(objects.pod(job, settings, member.name, member.record) for member in ours),
    )


def _needs_pod(member: Member, status: Status, now: float) -> bool:
    if member.record.rank is None:
        return now >= (size_of(status).retry_at or 0)
    return group_of(status).stage == Stage.ASSEMBLING or member.joining


def _relabelled(members: list[Member]) -> tuple[tuple[PodState, int | None], ...]:
    """Return the pods whose label does not show their node rank, each with that rank."""
    labelled = ((member.pod, member.record.rank) for member in members if member.pod and not member.role.adopted)
    return tuple((pod, rank) for pod, rank in labelled if pod.node_rank != rank and not pod.deleting)


def _release(status: Status, members: list[Member], observation: Observation) -> Actions:
    """Return the actions that make a finished job's pods give up their resources. A pod that has a log stays."""
    delete, end = [], []
    for member in members:
        pod = member.pod
        if not pod or pod.released or pod.deleting:
            continue
        if member.record.rank is None or (pod.started_at is None and not member.report):
            delete.append(Removal(pod, 1))
        elif pod.fault_reason == Reason.NODE_LOST:  # silence would not do: an agent may exit
            delete.append(Removal(pod, 0))
        elif not pod.told_to_end and (not member.has_agent or observation.now >= _exit_deadline(status, pod)):
            end.append(pod)
    return Actions(delete=tuple(delete), end=tuple(end))


def _lingers(stray: PodState, observation: Observation, runtime: Runtime) -> bool:
    """Return whether a pod that is no member is not being deleted yet, or has a grace period that it does not need."""
    if not stray.deleting:
        return True
    long_grace = (stray.due_at or 0) > observation.now + OVERDUE_SECONDS
    return long_grace and not runtime.needs_grace(stray, observation.job.spec)


def _overdue_at(pod: PodState) -> float:
    return pod.due_at + OVERDUE_SECONDS if pod.due_at else float("inf")


def _exit_deadline(status: Status, pod: PodState) -> float:
    """Return when the pod should have ended. A phase that was set by hand comes with no completion time."""
    seconds = SIDECAR_SECONDS if pod.ended else EXIT_SECONDS
    return epoch(status.completion_time) + seconds if status.completion_time else 0


def _expiry(status: Status, observation: Observation) -> float:
    ttl = observation.job.spec.ttl_seconds_after_finished
    return epoch(status.completion_time) + ttl if status.completion_time and ttl is not None else float("inf")
