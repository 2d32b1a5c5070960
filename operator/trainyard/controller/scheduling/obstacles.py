"""Finds out why a pod does not become ready."""

from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Subject
from trainyard.controller.pods.complaints import Obstacle

PATIENCE = 4.0
"""How long a pod may take to start before its Events are read, and how often they are read again."""
AGENT_PATIENCE = 15.0
"""How long a running agent may take to reach the operator before the status says that it has not."""
BACK_OFF = "Back-off pulling image"


def obstacle_of(member: Member, observation: Observation) -> Obstacle | None:
    pod, now, settings = member.pod, observation.now, observation.settings
    if not pod:
        return None
    if pod.gated and pod.kueue and now < pod.created + PATIENCE:  # Kueue lets a replacement pass at once
        return None
    if pod.started_at is None:
        return pod.obstacle or observation.complaints.get(pod.name)
    if not member.report and now >= max(pod.started_at, observation.listening_since) + AGENT_PATIENCE:
        where = f"{settings.channel_host}:{settings.channel_port}"
        advice = "See the pod's log, and allow that address in any NetworkPolicy"
        return Obstacle(Reason.AGENT_UNHEARD, f"its agent has not reached the operator at {where}. {advice}")
    return None


def chosen(status: Status, absent: list[Member], observation: Observation) -> Obstacle | None:
    """Return the one pod's obstacle that the status shows. One that a user must mend comes before a full cluster.

    The message stays with the pod that it names, and with the kubelet's error while the kubelet waits to try again.
    """
    found = [(obstacle, member.name) for member in absent if (obstacle := obstacle_of(member, observation))]
    if not found:
        return None
    named, _, shown = status.message.partition(" Pod ")[2].partition(": ")
    obstacle, name = min(found, key=lambda item: (item[0].reason == Reason.UNSCHEDULABLE, item[1] != named))
    retrying = (name, obstacle.reason) == (named, status.reason) and obstacle.message.startswith(BACK_OFF)
    return Obstacle(obstacle.reason, f"Pod {name}: {shown if retrying else obstacle.message}")


def stuck_pod(absent: list[Member], now: float) -> Subject | None:
    """Return a pod that is slow to start and whose status does not say why, so that its Events can be read."""
    for pod in (member.pod for member in absent if member.pod):
        unexplained = pod.started_at is None and not pod.obstacle
        if unexplained and pod.scheduled_at is not None and now >= pod.scheduled_at + PATIENCE:
            return Subject("Pod", pod.name, pod.uid)
    return None
