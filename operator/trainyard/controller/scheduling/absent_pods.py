"""Waits for members that are not ready: says why, pauses after a refusal, and gives up at the start-up timeout."""

from trainyard.api.failure import Kind
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.faults.of_members import located, trouble_of
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation, Refusal
from trainyard.controller.plan import Decision, Event, growing_pause
from trainyard.controller.pods.pod_faults import pod_fault
from trainyard.controller.runtime import Runtime
from trainyard.controller.scheduling import obstacles, queueing

MIN_PAUSE, MAX_PAUSE = 2, 30


def await_ready(status: Status, absent: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Say in the status what the absent members are waiting for, or fail the job if one has taken too long."""
    now, retry_at = observation.now, group_of(status).retry_at
    late_owner = runtime.late_owner(status, observation)
    if retry_at and (now < retry_at or not (late_owner or all(member.pod for member in absent))):
        return Decision(status, wake_at=(retry_at, now + obstacles.PATIENCE))  # the reason stands until the pods exist

    if queued := queueing.await_gates(status, absent, now) or queueing.await_turn(status, absent, observation, runtime):
        return queued
    deadlines = ((_due_at(member, status, observation, runtime), member) for member in absent)
    due, slowest = min(deadlines, key=lambda item: item[0])
    if now >= due:
        return _too_slow(status, slowest, observation)
    ready = f"{status.nodes and status.nodes.summary} nodes are ready."
    subject, obstacle = late_owner or (obstacles.stuck_pod(absent, now), obstacles.chosen(status, absent, observation))
    if obstacle:
        decision = _wait(status, obstacle.reason, f"{ready} {obstacle.message}")
    elif _says_why_replaced(status, absent):
        decision = Decision(status)
    else:
        decision = Decision(phases.say(status, status.phase, Reason.STARTING, ready))
    polled = any((member.pod.node or member.pod.gated) if member.pod else member.role.adopted for member in absent)
    return Decision(decision.status, decision.events, (now + obstacles.PATIENCE / 2,) * polled, ask_about=subject)


def renew(status: Status, taken: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Replace pods that the cluster took. If a node never started one, say why and pause, since that may recur."""
    status, now = runtime.replace(status, taken), observation.now
    for member in taken:
        pod, trouble = member.pod, trouble_of(member, observation)
        if pod and trouble and pod.started_at is None and not pod.deleting:
            detail = f": {trouble.failure.message}" if trouble.failure.message else ""
            message = located(trouble, member, now).summary + detail
            return _wait(status, Reason.POD_REJECTED, message).then(lambda status: _pause(status, now))
    return Decision(status)


def refused(status: Status, members: list[Member], refusal: Refusal, now: float, runtime: Runtime) -> Decision:
    """Act on a refusal to create a pod, such as by a quota.

    The pods that exist are given back, since they would only hold GPUs. A warm group that lacks a replacement stays.
    """
    if refusal.permanent:
        return phases.finish(status, Phase.FAILED, Reason.INVALID_POD, refusal.message, now)
    if not any(member.report for member in members):
        status = runtime.replace(status, [member for member in members if member.pod])
    return _pause(status, now).then(lambda status: _wait(status, refusal.reason, refusal.message))


def _due_at(member: Member, status: Status, observation: Observation, runtime: Runtime) -> float:
    """Return when a member's start-up timeout runs out. A running pod is timed anew by each stage and each leader."""
    pod = member.pod
    if not pod or pod.scheduled_at is None or (member.report and member.report.terminating):
        return float("inf")
    if member.role.joins and not runtime.head(status):  # it is the head that is slow
        return float("inf")
    since = pod.scheduled_at
    if pod.started_at is not None:
        since = max(since, group_of(status).since, observation.listening_since)
    return since + observation.job.spec.timeouts.startup_seconds


def _says_why_replaced(status: Status, absent: list[Member]) -> bool:
    """Return whether the status says why pods are being replaced, which tells more than that they are starting."""
    if status.reason == Reason.POD_REJECTED:
        return any(not member.pod or member.pod.started_at is None for member in absent)
    return bool(status.phase != Phase.PENDING and status.last_failure and status.reason == status.last_failure.reason)


def _too_slow(status: Status, member: Member, observation: Observation) -> Decision:
    obstacle, limit = obstacles.obstacle_of(member, observation), observation.job.spec.timeouts.startup_seconds
    summary = f"was not ready within the {limit} s of timeouts.startupSeconds"
    summary += f": {obstacle.reason}: {obstacle.message}" if obstacle else ""
    fault = located(pod_fault(Kind.ERROR, Reason.STARTUP_TIMEOUT, summary), member, observation.now)
    status = status.but(last_failure=fault.failure)
    return phases.finish(status, Phase.FAILED, Reason.STARTUP_TIMEOUT, fault.summary, observation.now)


def _pause(status: Status, now: float) -> Decision:
    """Put off the next try. The longer the group has been trying, the longer the pause."""
    retry_at = now + growing_pause(now - group_of(status).since, MIN_PAUSE, MAX_PAUSE)
    return Decision(with_group(status, retry_at=retry_at), wake_at=(retry_at,))


def _wait(status: Status, reason: str, message: str) -> Decision:
    said = phases.say(status, status.phase, reason, message)
    return Decision(said, (Event(reason, said.message, warning=True),) if reason != status.reason else ())
