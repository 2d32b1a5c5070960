"""Reads what has happened to a pod from what its kubelet and the cluster's controllers wrote."""

import json
import re
import signal

from trainyard.api import names
from trainyard.api.failure import Failure, Fault, Kind
from trainyard.api.model import Json, epoch
from trainyard.api.reasons import Reason
from trainyard.api.text import as_reason, plain

DISRUPTIONS = {  # the reason on the pod's DisruptionTarget condition: ours, and what happened to the pod
    "PreemptionByScheduler": (Reason.PREEMPTED, "was preempted by a pod of higher priority"),
    "EvictionByEvictionAPI": (Reason.EVICTED, "was evicted"),
    "TerminationByKubelet": (Reason.EVICTED, "was evicted by its node"),
    "DeletionByTaintManager": (Reason.EVICTED, "was evicted because of a taint on its node"),
    "DeletionByPodGC": (Reason.NODE_LOST, "was on a node that is gone"),
}
# A container runtime's errors for a failed start: those that the pod's spec causes, and those that its node causes.
PODS_OWN = re.compile(
    r'exec: "(?!runc|crun|nvidia)|exec format error|chdir to cwd|not a directory|unable to find (user|group)|OOM-killed'
    r"|argument list too long|invalid environment variable|executable file `"
)
NODES_OWN = re.compile(
    r"(running|executing) (\w+ )?hook|nvidia-container|CDI device|cgroup|context deadline exceeded|ttrpc"
    r"|failed to start shim|input/output error|no space left on device|/dev/nvidia"
)


def pod_fault(kind: Kind, reason: str, summary: str, *, detail: str = "", graceful: bool = False) -> Fault:
    """Return a fault whose summary will follow the pod's name, as in "was evicted"."""
    failure = Failure(reason=reason, message=plain(detail).strip()[-2048:])
    return Fault(kind=kind, summary=summary, failure=failure, graceful=graceful)


def _installers_message(end: Json) -> Json:
    """Return the installer's last message. If the installer crashed, that is the end of its log and no JSON."""
    try:
        told = json.loads(end.get("message", ""))
    except (ValueError, RecursionError):
        return {}
    return told if isinstance(told, dict) else {}


def crashed(trainer: Json, metadata: Json, conditions: dict[str, Json]) -> bool:
    """Return whether the container ended by itself, before anybody asked for the pod's deletion."""
    end = trainer.get("terminated", {})
    if end.get("exitCode") in (None, 0, 128 + signal.SIGTERM) or not end.get("finishedAt"):
        return False
    due = metadata.get("deletionTimestamp")
    asked_at = epoch(due) - metadata.get("deletionGracePeriodSeconds", 0) if due else float("inf")
    return epoch(end["finishedAt"]) <= asked_at and "DisruptionTarget" not in conditions


def unanswered(conditions: dict[str, Json]) -> Fault | None:
    """Return a lost node's fault if only the pod is unready, and not its containers. The node controller does that."""
    ready, containers = (conditions.get(name, {}) for name in ("Ready", "ContainersReady"))
    if ready.get("status") == "False" and containers.get("status") == "True" and not ready.get("reason"):
        return pod_fault(Kind.DISRUPTION, Reason.NODE_LOST, "is on a node that stopped answering")
    return None


def removal(metadata: Json, conditions: dict[str, Json], ended: bool) -> Fault | None:
    """Return why the cluster is taking the pod away, or None if it is not."""
    target = conditions.get("DisruptionTarget", {})
    deleting = "deletionTimestamp" in metadata
    if (queue := conditions.get("TerminationTarget", {})).get("status") == "True" and (deleting or ended):  # Kueue's
        return pod_fault(
            Kind.DISRUPTION,
            Reason.PREEMPTED,
            "was taken back by its queue",
            detail=queue.get("message", ""),
            graceful=True,
        )
    if target.get("status") == "True" and (deleting or ended):
        reason, summary = DISRUPTIONS.get(target.get("reason", ""), (Reason.EVICTED, "was evicted"))
        return pod_fault(
            Kind.DISRUPTION, reason, summary, detail=target.get("message", ""), graceful=reason != Reason.NODE_LOST
        )
    if deleting:
        return pod_fault(Kind.DISRUPTION, Reason.POD_DELETED, "was deleted", graceful=True)
    return None


def stranded(conditions: dict[str, Json], states: dict[str, Json]) -> Fault | None:
    """Return a fault if the pod lost its sandbox after an init container ran. The kubelet then never starts it."""
    codes = {state["terminated"].get("exitCode") for state in states.values() if "terminated" in state}
    without_sandbox = conditions.get("PodReadyToStartContainers", {}).get("status") == "False"
    if without_sandbox and codes == {0} and "waiting" in states.get(names.CONTAINER, {}):
        return pod_fault(Kind.DISRUPTION, Reason.NODE_LOST, "lost its sandbox, as in a restart of its node")
    return None


def without_autoscaler(states: dict[str, Json]) -> Fault | None:
    """Return a fault if KubeRay's autoscaler has exited. Nothing restarts it, so tasks could wait for ever."""
    end = states.get(names.AUTOSCALER, {}).get("terminated")
    if not (end and "running" in states.get(names.CONTAINER, {})):
        return None
    summary = f"lost its autoscaler, which exited with code {end.get('exitCode')} ({end.get('reason')})"
    return pod_fault(Kind.SIGNAL, Reason.AUTOSCALER_DIED, summary, detail=end.get("message", ""))


def ending(status: Json, states: dict[str, Json]) -> Fault | None:
    """Return why a pod has ended, or None if its program succeeded."""
    reason, message = status.get("reason"), status.get("message", "")
    if reason == "Evicted" and "exceed" in message and "low on resource" not in message:
        return pod_fault(Kind.LIMIT, Reason.STORAGE_LIMIT, f"exceeded its own limit: {message.strip()}")
    if reason == "DeadlineExceeded":
        return pod_fault(Kind.LIMIT, Reason.POD_DEADLINE, "reached its activeDeadlineSeconds")
    if reason:
        return pod_fault(Kind.DISRUPTION, Reason.EVICTED, f"was turned away by its node ({reason})", detail=message)
    if states.get(names.CONTAINER, {}).get("terminated", {}).get("exitCode") == 0:
        return None
    for name in (names.CONTAINER, *states):
        end = states.get(name, {}).get("terminated", {})
        if end.get("exitCode"):
            return _container_fault(name, end)
    return pod_fault(Kind.DISRUPTION, Reason.NODE_LOST, "ended, and its node does not say why")


def _start_fault(subject: str, message: str) -> Fault:
    """Judge a failed start by its message, since a runtime gives one reason for the pod's mistakes and the node's."""
    if "please update your driver" in message:
        summary = "needs a newer NVIDIA driver than its node has: set image to one built for an older CUDA"
        return pod_fault(Kind.ERROR, Reason.GPU_DRIVER_TOO_OLD, subject + summary, detail=message).but(fatal=True)
    if NODES_OWN.search(message) and not PODS_OWN.search(message):
        summary = f"cannot be started by its node's runtime: {plain(message).strip()[-400:]}"
        return pod_fault(Kind.ERROR, Reason.HARDWARE_FAULT, subject + summary, detail=message)
    no_python = '"python3"' in message
    summary = "has no python3 on its PATH: use an image with Python 3.9 or newer" if no_python else "cannot start"
    unexplained = "failed to create" in message and not PODS_OWN.search(message)  # another node may do better
    return pod_fault(Kind.ERROR, Reason.CANNOT_START, subject + summary, detail=message).but(fatal=not unexplained)


def _container_fault(name: str, end: Json) -> Fault:
    reason, code, message = end.get("reason"), end["exitCode"], end.get("message", "")
    killer = next((known.name for known in signal.Signals if known == code - 128), None)
    subject = "" if name == names.CONTAINER else f"has a container {name} that "
    if reason in ("ContainerStatusUnknown", "Unknown"):
        return pod_fault(Kind.DISRUPTION, Reason.NODE_LOST, "did not survive a restart of its node", detail=message)
    if name == names.INSTALLER and "reason" in (told := _installers_message(end)):
        summary = plain(f"cannot get the job's code: {told.get('message')}")
        return pod_fault(Kind.ERROR, as_reason(str(told["reason"])), summary).but(fatal=not told.get("retry"))
    if reason in ("StartError", "ContainerCannotRun"):
        return _start_fault(subject, message)
    if reason == "OOMKilled" and killer == "SIGKILL":
        fault = pod_fault(
            Kind.LIMIT, Reason.OUT_OF_MEMORY, f"{subject}ran out of memory: raise resources.limits.memory"
        )
    elif killer:
        fault = pod_fault(Kind.SIGNAL, Reason.CONTAINER_KILLED, f"{subject}was killed by {killer}")
    else:
        fault = pod_fault(Kind.ERROR, Reason.EXIT_CODE, f"{subject}exited with code {code}", detail=message)
    failure = fault.failure.but(exit_code=code, signal=killer, time=end.get("finishedAt"))
    return fault.but(failure=failure)
