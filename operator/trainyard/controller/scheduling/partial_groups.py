"""Gives back the pods of a group that cannot be scheduled whole, so that they do not hold GPUs for ever."""

from trainyard.api.reasons import Reason
from trainyard.api.roles import nodes_wanted
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.runtime import Runtime

SETTLE_SECONDS = 15
"""How long it takes for a younger job's pods to go, and for the scheduler to use the room."""
POLL_SECONDS = 2
SHORTEST_PAUSE, LONGEST_PAUSE = 20, 120


def watch(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Time a partial group, and give its pods back after timeouts.gangSeconds. Skip a job in a queue or a gang."""
    now, spec = observation.now, observation.job.spec
    placed = [member for member in members if member.pod and member.pod.node]
    partial = any(member.role.counts for member in placed) and any(_shut_out(member, status) for member in members)
    if not partial or spec.queue or spec.gang:
        return Decision(with_group(status, partial_since=None))
    since, limit = group_of(status).partial_since or now, spec.timeouts.gang_seconds
    status, due = with_group(status, partial_since=since), since + limit
    if now < due:
        return Decision(status, wake_at=(due,))
    # A younger job gives its pods back first. It may be waiting for other nodes, so this job's wait has an end.
    if now < min(observation.rival_at + SETTLE_SECONDS, due + max(limit, LONGEST_PAUSE)):
        return Decision(status, wake_at=(now + POLL_SECONDS,))

    pause = min(max(limit, SHORTEST_PAUSE), LONGEST_PAUSE)
    message = (
        f"Only {len(placed)}/{len(members)} pods found a node within the {limit} s of timeouts.gangSeconds, "
        f"so they were given back. The next try is in {pause} s."
    )
    status = with_group(
        runtime.replace(status, runtime.members(status, observation)), partial_since=None, retry_at=now + pause
    )
    status = phases.count(
        phases.say(status, Phase.PENDING, Reason.GANG_TIMEOUT, message), 0, nodes_wanted(status.ray_cluster, spec)
    )
    return Decision(status, (Event(Reason.GANG_TIMEOUT, message, warning=True),), (now + pause,))


def _shut_out(member: Member, status: Status) -> bool:
    """Return whether the member's pod cannot be made, or finds no node."""
    if not member.pod:
        return status.reason in (Reason.CREATION_REFUSED, Reason.KUBE_RAY_WAITING)
    return bool(member.pod.obstacle and member.pod.obstacle.reason == Reason.UNSCHEDULABLE)
