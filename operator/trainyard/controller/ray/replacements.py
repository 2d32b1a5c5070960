"""Counts and replaces a lost Ray worker or submitter while the attempt goes on."""

from trainyard.api import roles
from trainyard.api.failure import Fault, Kind
from trainyard.api.ray import RayCluster
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller import phases
from trainyard.controller.consistency import releases
from trainyard.controller.faults import blame, restarts
from trainyard.controller.faults.of_members import trouble_of
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.ray.record import joining_ids, ray_of, with_joining, with_ray
from trainyard.controller.runtime import Runtime
from trainyard.controller.scheduling import absent_pods
from trainyard.controller.stages import stopping

TOGETHER_SECONDS = 10
"""Pods that are lost in the same way within this time were hit by one fault."""
HANDOVER_SECONDS = 60
"""How long a suspension waits for a new submitter, which alone can stop the remote job."""
SYMPTOM_SECONDS = 120
"""For how long after a lost worker's replacement has joined a failure of the driver is put down to the loss."""


def replace_lost(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision | None:
    """Count the loss of expendable members once, and name their new pods. Return None if no member is lost."""
    now, earlier = observation.now, ray_of(status).lost
    if earlier and releases.outdated(members, observation.job.spec, runtime):
        return stopping.begin(status, earlier, now)  # the replacement is of another release, and its loss is counted
    lost = [m for m in members if m.role.expendable and (m.pod or not m.joining) and trouble_of(m, observation)]
    if not lost:
        return None
    if not observation.fresh:
        return Decision(status, needs_fresh_pods=True)
    events: tuple[Event, ...] = ()
    if fault := _cause([member for member in lost if _is_new_loss(member, status, observation)], observation):
        counted = restarts.count(status, fault, observation, runtime)
        if counted.status.finished:
            return counted
        status = with_ray(counted.status, lost=fault, lost_at=now, replacement_joined_at=None)
        status = phases.say(status, status.phase, fault.failure.reason, f"{fault.summary}. It is being replaced")
        events = (Event(status.reason, status.message, warning=True),)
    status = with_joining(status, joining_ids(status) | {member.record.id for member in lost})
    return absent_pods.renew(status, lost, observation, runtime).after(events)


def await_joining(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision | None:
    """Wait for the replacements, and return None once they all take part."""
    absent = [member for member in members if member.joining and not (member.current and member.ready)]
    if not absent:
        return None
    now, ray, handover = observation.now, ray_of(status), handover_due(status, members)
    status = with_joining(status, {member.record.id for member in absent})
    waiting = Decision(status, wake_at=(handover,))
    if refusal := observation.refusal:
        return waiting.then(lambda status: absent_pods.refused(status, [], refusal, now, runtime))
    due = (ray.lost_at or 0) + observation.job.spec.timeouts.gang_seconds
    unplaced = any(member.role.joins and not (member.pod and member.pod.node) for member in absent)
    if unplaced and ray.lost and now >= due:  # the other workers may be holding their GPUs for nothing
        return stopping.begin(status, ray.lost, now)
    waiting = Decision(status, wake_at=(handover, due))
    return waiting.then(lambda status: absent_pods.await_ready(status, absent, observation, runtime))


def all_joined(status: Status, now: float) -> Status:
    """Note when the last replacement joined, since the symptoms of the loss may show only from then on."""
    if not joining_ids(status):
        return status
    return with_group(with_ray(with_joining(status, ()), replacement_joined_at=now), retry_at=None)


def workers_removed(status: Status, now: float) -> Status:
    """Note the removal as a loss that has been counted, so that a driver which fails of it is not to blame."""
    lost = Fault.of_job(Kind.RESIZE, Reason.RESIZING, "The driver has failed after the job was resized")
    return with_ray(status, lost=lost, lost_at=now, replacement_joined_at=None)


def handover_due(status: Status, members: list[Member]) -> float:
    """Return until when a request to stop waits for a new submitter."""
    waits = any(member.role == roles.SUBMITTER and member.joining and not member.current for member in members)
    return (ray_of(status).lost_at or 0) + HANDOVER_SECONDS if waits else 0


def counted_loss(status: Status, fault: Fault) -> Fault | None:
    """Return the loss, already counted, of which this fault is a symptom."""
    ray, joining = ray_of(status), joining_ids(status)
    recent = group_of(status).since < (ray.replacement_joined_at or ray.lost_at or 0) + SYMPTOM_SECONDS
    if not ray.lost or fault.fatal or not (joining or recent):
        return None
    same_node = fault.failure.node == ray.lost.failure.node and fault.failure.reason == ray.lost.failure.reason
    if fault == ray.lost or (same_node and fault.kind == Kind.DISRUPTION and joining):
        return ray.lost
    if status.ray_cluster == RayCluster.EXTERNAL:  # the old submitter stops the remote job if no new one comes
        return ray.lost if fault.failure.reason == Reason.REMOTE_JOB_STOPPED else None
    return ray.lost if fault.kind in (Kind.ERROR, Kind.HANG, Kind.COMMUNICATION) else None


def forget(status: Status) -> Status:
    """Return the status without the last attempt's loss. A group that still lacks a pod has been partial since then."""
    status = with_group(status, partial_since=ray_of(status).lost_at if joining_ids(status) else None)
    return with_ray(with_joining(status, ()), lost=None, lost_at=None, replacement_joined_at=None)


def _is_new_loss(member: Member, status: Status, observation: Observation) -> bool:
    """Return False for a pod that went with the last loss, and for a replacement that the cluster took in its turn."""
    trouble, ray = trouble_of(member, observation), ray_of(status)
    kind = trouble and trouble.kind
    if member.joining:
        return kind != Kind.DISRUPTION
    recent = observation.now < (ray.lost_at or 0) + TOGETHER_SECONDS and not ray.replacement_joined_at
    return not (recent and ray.lost and ray.lost.kind == kind)


def _cause(lost: list[Member], observation: Observation) -> Fault | None:
    """Return the cause of the loss. A submitter's death is a disruption: a failure could strand the remote job."""
    fault = blame.cause(lost, observation, joining=True)
    return fault.but(kind=Kind.DISRUPTION) if fault and lost[0].role == roles.SUBMITTER and not fault.fatal else fault
