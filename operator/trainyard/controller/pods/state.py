"""Reads from a pod's JSON the little that the core needs to know."""

from dataclasses import dataclass

from pydantic import ValidationError

from trainyard.api import names
from trainyard.api.failure import Fault
from trainyard.api.group import PinnedCode
from trainyard.api.model import Json, epoch
from trainyard.api.pod_fields import amount
from trainyard.api.reasons import Reason
from trainyard.controller.pods import pod_faults
from trainyard.controller.pods.complaints import Obstacle, explain
from trainyard.runtimes.scheduling import GROUP_LABEL, MANAGED, RETRIABLE

UNDER_WAY = {None, "ContainerCreating", "PodInitializing"}


@dataclass(frozen=True, slots=True)
class KueueState:
    """What Kueue has done with a pod."""

    group: str
    held: bool = True
    """Whether the pod has Kueue's finalizer."""
    closed: bool = False
    """Whether the pod tells Kueue that no replacement will come."""


@dataclass(frozen=True, slots=True)
class PodState:
    name: str
    uid: str
    job_uid: str
    version: int = 0
    namespace: str = ""
    role: str = ""
    group: str | None = None
    """The group of Ray workers that the pod's label names."""
    node_rank: int | None = None
    """The node rank that the pod's label shows."""
    image: str = ""
    ray_cluster: str | None = None
    """The RayCluster that owns the pod, if KubeRay made it."""
    created: float = 0.0
    gated: bool = False
    kueue: KueueState | None = None
    """None unless Kueue has taken the pod up as one of a group."""
    devices: tuple[tuple[str, int], ...] = ()
    """The training container's extended resources."""
    node: str | None = None
    scheduled_at: float | None = None
    accepted: bool = False
    """Whether a kubelet has written the pod's status."""
    started_at: float | None = None
    """When the training container started."""
    exited_at: float | None = None
    """When the training container exited. Its pod ends only after the uploader has."""
    ended: bool = False
    """Whether the training container is over, or will never start."""
    released: bool = False
    """Whether the pod holds no resources any more."""
    succeeded: bool = False
    deleting: bool = False
    due_at: float | None = None
    """When the deletion's grace period ends. A deleted pod without one is held only by a finalizer."""
    told_to_end: bool = False
    code: PinnedCode | None = None
    obstacle: Obstacle | None = None
    fault: Fault | None = None
    removal: Fault | None = None
    """Why the cluster takes the pod away. `fault` is the same, unless the pod's node is said to be lost."""

    @property
    def fault_reason(self) -> str | None:
        return self.fault.failure.reason if self.fault else None

    @classmethod
    def parse(cls, body: Json) -> "PodState":
        metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
        conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
        labels = metadata.get("labels", {})
        owners = {owner["kind"]: owner for owner in metadata.get("ownerReferences", [])}
        job, ray_cluster = owners.get(names.KIND, {}), owners.get("RayCluster", {})
        states = {
            container["name"]: container.get("state", {})
            for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
            if container["name"] != names.UPLOADER  # the agent says what its uploader lacks
        }
        trainer = states.get(names.CONTAINER, {})
        started = (trainer.get("running") or trainer.get("terminated") or {}).get("startedAt")
        released = status.get("phase") in ("Succeeded", "Failed")
        # The kubelet gives its reason for killing a pod only with the final phase, so wait for that if it will come.
        sidecars = spec["containers"][1:] + [c for c in spec.get("initContainers", []) if c.get("restartPolicy")]
        ended = released or ("terminated" in trainer and any(c.get("name") != names.UPLOADER for c in sidecars))
        # KubeRay deletes a pod as soon as its container crashes, and that deletion must not hide the crash.
        crashed = bool(ray_cluster) and pod_faults.crashed(trainer, metadata, conditions)
        scheduled = conditions.get("PodScheduled", {}).get("lastTransitionTime") or metadata["creationTimestamp"]
        gated = bool(spec.get("schedulingGates"))
        told_to_end = spec.get("activeDeadlineSeconds") == 1
        removal = None if crashed else pod_faults.removal(metadata, conditions, ended)
        disruption = None if crashed else pod_faults.unanswered(conditions) or removal
        fate = pod_faults.ending(status, states) if ended or crashed else pod_faults.stranded(conditions, states)
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            job_uid=labels.get(names.JOB_UID_LABEL, "") if ray_cluster else job.get("uid", ""),
            namespace=metadata.get("namespace", ""),
            role=labels.get(names.ROLE_LABEL, ""),
            group=labels.get(names.WORKER_GROUP_LABEL),
            node_rank=int(rank) if (rank := labels.get(names.NODE_RANK_LABEL, "")).isdecimal() else None,
            image=spec["containers"][0].get("image", ""),
            ray_cluster=ray_cluster.get("name"),
            version=int(metadata["resourceVersion"]),
            created=epoch(metadata["creationTimestamp"]),
            gated=gated,
            kueue=_kueue_state(metadata),
            devices=_devices(spec["containers"][0]),
            node=spec.get("nodeName"),
            scheduled_at=epoch(scheduled) if spec.get("nodeName") else None,
            accepted="startTime" in status,
            started_at=epoch(started) if started else None,
            exited_at=epoch(exited) if (exited := trainer.get("terminated", {}).get("finishedAt")) else None,
            ended=ended or crashed,
            released=released,
            succeeded=status.get("phase") == "Succeeded",
            deleting="deletionTimestamp" in metadata,
            due_at=epoch(metadata["deletionTimestamp"]) if metadata.get("deletionGracePeriodSeconds") else None,
            told_to_end=told_to_end,
            code=_code(states.get(names.INSTALLER, {}).get("terminated", {})),
            obstacle=_obstacle(conditions, states, gated),
            fault=disruption or fate or (pod_faults.without_autoscaler(states) if ray_cluster else None),
            removal=removal,
        )


def _kueue_state(metadata: Json) -> KueueState | None:
    labels = metadata.get("labels", {})
    if not (labels.get(MANAGED) == "true" and GROUP_LABEL in labels):
        return None
    closed = metadata.get("annotations", {}).get(RETRIABLE) == "false"
    return KueueState(labels[GROUP_LABEL], MANAGED in metadata.get("finalizers", []), closed)


def _devices(container: Json) -> tuple[tuple[str, int], ...]:
    limits = container.get("resources", {}).get("limits", {})
    return tuple((name, int(amount(count))) for name, count in limits.items() if "/" in name)


def _code(end: Json) -> PinnedCode | None:
    try:
        return PinnedCode.model_validate_json(end["message"], extra="ignore") if "message" in end else None
    except ValidationError:
        return None


def _obstacle(conditions: dict[str, Json], states: dict[str, Json], gated: bool) -> Obstacle | None:
    scheduling = conditions.get("PodScheduled", {})
    if scheduling.get("status") == "False" and (gated or scheduling.get("reason") != "SchedulingGated"):
        return Obstacle(scheduling.get("reason", Reason.UNSCHEDULABLE), scheduling.get("message", ""))
    for state in states.values():
        reason, message = (state.get("waiting", {}).get(key) for key in ("reason", "message"))
        if reason not in UNDER_WAY:
            return explain(reason, message or "")
    return None
