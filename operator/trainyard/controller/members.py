"""Each node of the group: its pod and its agent's report, read together."""

from dataclasses import replace
from typing import NamedTuple

from trainyard.api.failure import Fault, Kind
from trainyard.api.group import Group, RayGroup
from trainyard.api.job import Job
from trainyard.api.model import timestamp
from trainyard.api.status import Status
from trainyard.controller.messages import AgentState, Report
from trainyard.controller.pod_faults import pod_fault
from trainyard.controller.pods import Pod
from trainyard.controller.snapshot import Snapshot
from trainyard.runtimes import naming
from trainyard.runtimes.seats import KUBERAY_HEAD, TRAINER, Seat, seat_at

MAX_AVOIDED = 16
NO_RAY = RayGroup()


class Member(NamedTuple):
    """A tuple, since each pass makes thousands of them for a large job."""

    node_rank: int
    name: str
    """Empty while KubeRay has yet to make the pod."""
    seat: Seat
    pod: Pod | None
    report: Report | None
    current: Report | None
    """The report, if it is about the attempt that the status is at."""
    has_agent: bool
    silent_at: float | None
    """When it will count as lost unless it speaks."""
    silent: bool
    joining: bool
    """It replaces a pod that was lost in this attempt, and does not take part yet."""
    connected: bool
    """It has joined the current Ray head, or needs none."""

    @property
    def lost(self) -> bool:
        """Nothing more will be heard of it, and its node will not act on a deletion."""
        return self.silent or bool(self.pod and self.pod.fault and self.pod.fault.failure.reason == "NodeLost")

    @property
    def usable(self) -> bool:
        """Its pod could take part in another attempt."""
        leaving = self.lost or bool(self.report and (self.report.terminating or self.report.broken))
        return bool(self.pod and not (self.pod.deleting or self.pod.ended or leaving))

    @property
    def ready(self) -> bool:
        """It trains, or would if told to."""
        if not self.has_agent:
            return bool(self.pod and self.pod.started_at is not None and not self.pod.fault)
        return self.usable and self.connected and bool(self.report and self.report.state != AgentState.PREPARING)

    @property
    def completed(self) -> bool:
        if self.has_agent:  # its exit code would not say of which attempt it speaks
            return bool(self.current and self.current.state == AgentState.COMPLETED)
        return bool(self.pod and self.pod.ended and not self.pod.fault and not self.pod.told_to_end)

    @property
    def stopped(self) -> bool:
        """None of its ranks is known to be alive, and it has no more to say about why."""
        if not self.pod or self.pod.ended or self.lost:
            return True
        if not self.current:
            return self.pod.started_at is None and not self.report
        if self.current.terminating and not self.pod.fault and not self.completed:
            return False  # the pod will tell who sent the signal
        return self.current.state not in (AgentState.RUNNING, AgentState.STOPPING)


def group_of(status: Status) -> Group:
    assert status.group is not None, "reconcile() gives every unfinished job a group"
    return status.group


def with_group(status: Status, **changes: object) -> Status:
    return status.but(group=group_of(status).but(**changes))


def ray_of(status: Status) -> RayGroup:
    return (status.group and status.group.ray) or NO_RAY


def with_ray(status: Status, **changes: object) -> Status:
    """A PyTorch job's status stays as it is."""
    return with_group(status, ray=ray_of(status).but(**changes)) if group_of(status).ray else status


def member_names(job: Job, status: Status) -> list[str]:
    serials, adopted = status.group.serials if status.group else [], ray_of(status).adopted
    return [
        adopted[rank] if seat_at(status.ray_cluster, rank).adopted else naming.pod_name(job, rank, serial)
        for rank, serial in enumerate(serials)
    ]


def all_completed(members: list[Member]) -> bool:
    return all(member.completed for member in members if member.seat.drives)


def replacing(status: Status, members: list[Member]) -> Status:
    """Gives these members' places to new pods. The old ones become strays, which are deleted."""
    group, leaving = group_of(status), {member.node_rank for member in members}
    if any(member.seat == KUBERAY_HEAD for member in members):  # it may come with a new RayCluster, and so a new token
        leaving.add(0)
    status = with_group(status, serials=[serial + (rank in leaving) for rank, serial in enumerate(group.serials)])
    if dismissed := [member.name for member in members if member.seat.adopted]:
        ray = ray_of(status)
        status = with_ray(
            status,
            adopted=["" if rank in leaving else name for rank, name in enumerate(ray.adopted)],
            dismissed=[*ray.dismissed, *filter(None, dismissed)],
            serial=ray.serial + (len(dismissed) == len(ray.adopted) - 1),  # with all its pods goes the RayCluster
        )
    if any(member.seat.role == "head" for member in members):
        status = with_ray(status, head=None, address=None)
    return avoiding(status, [member.pod.node for member in members if member.pod and member.pod.node and member.lost])


def avoiding(status: Status, nodes: list[str]) -> Status:
    """The scheduler takes a dead node for a live one for longer than we do."""
    return with_group(status, avoid=list(dict.fromkeys(group_of(status).avoid + nodes))[-MAX_AVOIDED:])


def members_of(snapshot: Snapshot, status: Status) -> list[Member]:
    return [_member(snapshot, status, rank, name) for rank, name in enumerate(member_names(snapshot.job, status))]


def _member(snapshot: Snapshot, status: Status, node_rank: int, name: str) -> Member:
    pod, heard = snapshot.pods.get(name), snapshot.heard.get(name)
    if pod and heard and heard.pod_uid != pod.uid:
        heard = None
    has_agent, seat, ray = snapshot.job.spec.has_agent, seat_at(status.ray_cluster, node_rank), ray_of(status)
    joining = node_rank in ray.joining
    last_sign = None
    if pod and not pod.ended:
        if heard:
            last_sign = heard.at
        elif not pod.accepted:
            last_sign = pod.scheduled_at
        elif has_agent and group_of(status).address and not joining:  # its agent spoke to an earlier operator
            last_sign = snapshot.listening_since
    silent_at = (
        None if last_sign is None else max(last_sign, snapshot.listening_since) + snapshot.settings.silence_seconds
    )
    speaks = has_agent and silent_at is not None and snapshot.now < silent_at
    if speaks and pod and pod.accepted:  # at most its kubelet is away, and its ranks can still train or save
        pod = replace(pod, fault=(pod.removal or pod.fault) if pod.deleting else None)
    return Member(
        node_rank=node_rank,
        name=name,
        seat=seat,
        joining=joining,
        connected=not seat.joins or bool(heard and ray.head and heard.report.head == ray.head),
        pod=pod,
        report=heard.report if heard else None,
        current=heard.report if heard and heard.report.attempt == status.attempt else None,
        has_agent=has_agent,
        silent_at=silent_at,
        silent=silent_at is not None and snapshot.now >= silent_at,
    )


def located(fault: Fault, member: Member, now: float, of_program: bool = False) -> Fault:
    """A fault of the member's pod or of what runs in it, with where and when."""
    node = member.pod.node if member.pod else None
    place, title = member.name + (f" on {node}" if node else ""), member.seat.title
    if fault.failure.rank is not None:
        subject = f"Rank {fault.failure.rank} (pod {place})"
    elif of_program and member.seat != TRAINER:
        subject = f"The driver (pod {place})"
    else:
        subject = f"{title[0].upper()}{title[1:]} {place}"
    summary = f"{subject} {fault.summary}"
    changes = {"pod": member.name, "node": node, "time": timestamp(now), "message": fault.failure.message or summary}
    return fault.but(summary=summary, failure=fault.failure.but(**changes))


def trouble_of(member: Member, snapshot: Snapshot) -> Fault | None:
    """What has happened to the member's pod, whatever its ranks did."""
    pod = member.pod
    if not pod:
        return pod_fault(Kind.DISRUPTION, "PodDeleted", "was deleted")
    if member.silent:
        seconds = snapshot.settings.silence_seconds
        return pod_fault(Kind.DISRUPTION, "NodeLost", f"has been silent for {seconds:g} s, so its node counts as lost")
    if pod.told_to_end and pod.fault and pod.fault.failure.reason in ("PodDeadline", "ContainerKilled"):
        return None
    if pod.ended and not pod.fault and member.has_agent:
        return pod_fault(Kind.DISRUPTION, "Evicted", "was stopped by its node")
    broken = member.report and member.report.broken
    return pod.fault or (broken.as_fault() if broken else None)
