"""Puts each member's record, pod and last report together, and says what state the member is in."""

from dataclasses import replace
from typing import NamedTuple

from trainyard.api import roles
from trainyard.api.failure import Kind
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller.group import group_of, records_of
from trainyard.controller.liveness import Liveness, Silence
from trainyard.controller.observation import Observation
from trainyard.controller.pods.state import PodState
from trainyard.protocol.reports import AgentState, Report
from trainyard.runtimes import naming


class Member(NamedTuple):
    """One member as a pass sees it. It is a tuple because a pass over a large job makes thousands."""

    record: MemberRecord
    name: str
    """The name of the member's pod. It is empty while an adopted member has no pod."""
    role: roles.Role
    pod: PodState | None
    report: Report | None
    current: Report | None
    """The report, if it is about the status's attempt."""
    has_agent: bool
    silence: Silence
    silent: bool
    """Whether the member counts as lost for its silence."""
    connected: bool
    """Whether the member has joined the current head, or needs none."""
    holds_files: bool = False
    """Whether the member's pod may have artifacts that are not stored yet."""
    restored: bool = True
    """Whether the artifacts that the attempt starts from are in place, if there are any."""

    @property
    def joining(self) -> bool:
        """Whether the member's pod replaces one that was lost in this attempt, and does not take part yet."""
        return self.record.joining

    @property
    def lost(self) -> bool:
        """Whether the member will never report again, and its node will not act on a deletion."""
        return self.silent or bool(self.pod and self.pod.fault_reason == Reason.NODE_LOST)

    @property
    def present(self) -> bool:
        """Whether the member's agent can still be expected to answer."""
        return bool(self.pod and not (self.pod.ended or self.lost))

    @property
    def usable(self) -> bool:
        """Whether the member's pod could take part in another attempt."""
        leaving = self.lost or bool(self.report and (self.report.terminating or self.report.broken))
        return bool(self.pod and not (self.pod.deleting or self.pod.ended or leaving or self._lacks_autoscaler))

    @property
    def _lacks_autoscaler(self) -> bool:
        return bool(self.pod and self.pod.fault_reason == Reason.AUTOSCALER_DIED)

    @property
    def ready(self) -> bool:
        """Whether the member trains, or would if it were told to."""
        if not self.has_agent:
            return bool(self.pod and self.pod.started_at is not None and not self.pod.fault)
        prepared = bool(self.report and self.report.state != AgentState.PREPARING)
        return self.usable and self.connected and self.restored and prepared

    @property
    def available(self) -> bool:
        """Whether the member could be given a rank. One that has trained before may need a moment to be ready."""
        prepared = self.report and (self.report.state != AgentState.PREPARING or self.report.attempt)
        return self.usable and self.connected and bool(prepared)

    @property
    def completed(self) -> bool:
        """Whether the member's program has succeeded in this attempt."""
        if self.has_agent:  # the agent's exit code would not say which attempt succeeded
            return bool(self.current and self.current.state == AgentState.COMPLETED)
        return bool(self.pod and self.pod.ended and not self.pod.fault and not self.pod.told_to_end)

    @property
    def idle(self) -> bool:
        """Whether none of the member's ranks is known to be alive."""
        if not self.pod or self.pod.ended or self.lost:
            return True
        if not self.current:
            return self.pod.started_at is None and not self.report
        return self.current.state not in (AgentState.RUNNING, AgentState.STOPPING)

    @property
    def stopped(self) -> bool:
        """Whether the member is idle, and no more news of the cause will come from it."""
        signalled = self.present and self.current and self.current.terminating and not self.completed
        return self.idle and not (signalled and self.pod and not self.pod.fault)  # its pod will tell who sent that

    @property
    def reusable(self) -> bool:
        """Whether the member's pod can stay for the next attempt. A pod outlives its dead container for a while."""
        return self.usable and self.stopped and not (self.pod and self.pod.exited_at is not None)


def member_names(job: Job, status: Status) -> list[str]:
    """Return the name of each member's pod."""
    return [_pod_name(job, record, roles.role_of(status.ray_cluster, record)) for record in records_of(status)]


def members_of(observation: Observation, status: Status, head: str | None) -> list[Member]:
    """Return the status's members. `head` is the UID of the pod that those with a joining role must have joined."""
    if not status.group:
        return []
    liveness = Liveness(observation, status)
    return [_member(observation, status, record, head, liveness) for record in records_of(status)]


def ranked(members: list[Member]) -> list[Member]:
    """Return the members that take part in the attempt."""
    return [member for member in members if member.record.rank is not None]


def unranked(members: list[Member]) -> list[Member]:
    """Return the spares, and the members that an elastic job may grow into."""
    return [member for member in members if member.record.rank is None]


def all_completed(members: list[Member]) -> bool:
    return all(member.completed for member in members if member.role.drives)


def _pod_name(job: Job, record: MemberRecord, role: roles.Role) -> str:
    return (record.pod or "") if role.adopted else naming.pod_name(job, record.id, record.serial)


def _member(
    observation: Observation, status: Status, record: MemberRecord, head: str | None, liveness: Liveness
) -> Member:
    role, has_agent = roles.role_of(status.ray_cluster, record), observation.job.spec.has_agent
    name = _pod_name(observation.job, record, role)
    pod, received = observation.pods.get(name), observation.reports.get(name)
    if pod and received and received.pod_uid != pod.uid:
        received = None
    report = received.report if received else None
    silence = liveness.silence(record, pod, received) if pod and not pod.ended else Silence()
    silent = silence.lost_at is not None and observation.now >= silence.lost_at
    if pod and pod.fault and pod.accepted and has_agent and silence.lost_at is not None and not silent:
        # The pod still lives, so at most its kubelet is away, and its ranks can still train or save.
        own = pod.fault if pod.fault.kind != Kind.DISRUPTION else None
        pod = replace(pod, fault=(pod.removal or pod.fault) if pod.deleting else own)
    current = report if report and report.attempt == status.attempt else None
    connected = not role.joins or bool(report and head and report.head == head)
    member = Member(record, name, role, pod, report, current, has_agent, silence, silent, connected)
    if not (last_round := group_of(status).round):
        return member
    restored = bool(current or (report and report.store and report.store.attempt == status.attempt))
    return member._replace(holds_files=not (last_round.final and last_round.closed_at), restored=restored)
