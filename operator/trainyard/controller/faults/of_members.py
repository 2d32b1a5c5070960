"""Says what has happened to one member's pod, and adds the member's place to a fault."""

from trainyard.api import roles
from trainyard.api.failure import Fault, Kind
from trainyard.api.model import timestamp
from trainyard.api.reasons import Reason
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.pods.pod_faults import pod_fault


def trouble_of(member: Member, observation: Observation) -> Fault | None:
    """Return what has happened to the member's pod, whatever its ranks did."""
    pod = member.pod
    if not pod:
        return pod_fault(Kind.DISRUPTION, Reason.POD_DELETED, "was deleted")
    if member.silent:
        settings = observation.settings
        sign = f"has been silent for {settings.silence_seconds:g} s"
        if member.silence.unreached:
            sign = f"has answered neither the operator nor the other pods for {settings.probe_seconds:g} s"
        return pod_fault(Kind.DISRUPTION, Reason.NODE_LOST, f"{sign}, so its node counts as lost")
    if pod.told_to_end and pod.fault_reason in (Reason.POD_DEADLINE, Reason.CONTAINER_KILLED):
        return None
    if pod.ended and not pod.fault and member.has_agent:
        return pod_fault(Kind.DISRUPTION, Reason.EVICTED, "was stopped by its node")
    broken = member.report and member.report.broken
    return pod.fault or (broken.as_fault() if broken else None)


def located(fault: Fault, member: Member, now: float, of_program: bool = False) -> Fault:
    """Return the fault with the member's pod and node, the time, and a summary that begins with the culprit."""
    node = member.pod.node if member.pod else None
    place, title = member.name + (f" on {node}" if node else ""), member.role.title
    if fault.failure.rank is not None:
        subject = f"Rank {fault.failure.rank} (pod {place})"
    elif of_program and member.role != roles.TRAINER:
        subject = f"The driver (pod {place})"
    else:
        subject = f"{title[0].upper()}{title[1:]} {place}"
    summary = f"{subject} {fault.summary}"
    message = fault.failure.message or summary
    failure = fault.failure.but(pod=member.name, node=node, time=timestamp(now), message=message)
    return fault.but(summary=summary, failure=failure)
