"""What the operator says of a job. This is its only durable state."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from trainyard.api.failure import Failure
from trainyard.api.group import Group
from trainyard.api.model import Json, Record, Timestamp
from trainyard.api.ray import RayCluster
from trainyard.api.reasons import Reason
from trainyard.api.template import PinnedTemplate

IN_MEMORY = "memory"
"""Stands for a snapshot where a checkpoint's URI would."""


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    RESTARTING = "Restarting"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class Condition(Record):
    """One fact about the job, for kubectl wait."""

    type: str
    """The phase that the condition is about."""
    status: Literal["True", "False"]
    """Whether the job is in that phase."""
    reason: str
    """The job's reason when this last changed."""
    message: str
    """The job's message when this last changed."""
    last_transition_time: Timestamp
    """When this last changed."""


class Nodes(Record):
    """How much of the group is there."""

    ready: int
    """Pods that train or are ready to."""
    desired: int
    """Pods that the job asks for."""
    training: int | None = None
    """Pods that have a rank in the running attempt."""
    spare: int | None = None
    """Further pods that are ready, in a job that is elastic or has spares."""
    summary: str
    """Ready and desired, as kubectl get shows them."""


class Progress(Record):
    """What the program last reported."""

    step: int | None = None
    """Optimizer steps done."""
    total_steps: int | None = None
    """Optimizer steps in all."""
    percent: int | None = None
    """The share of steps done."""
    eta_seconds: int | None = None
    """Time left at the recent pace."""
    samples_per_second: float | None = None
    """Throughput of the whole job."""
    metrics: dict[str, str] | None = None
    """The last value of each metric."""
    summary: str | None = None
    """Steps, as kubectl get shows them."""
    eta: str | None = None
    """Time left, as kubectl get shows it."""
    update_time: Timestamp | None = None
    """When any of this last changed."""


class SavedCheckpoint(Record):
    """The last complete checkpoint."""

    uri: str
    """Where the checkpoint is. It is empty if the job has resumed from memory before its first checkpoint."""
    step: int | None = None
    """The step at which it was taken."""
    resumed_from: Literal["Memory", "Storage"] | None = None
    """Whether the program last went on from a snapshot in memory or from a checkpoint in storage."""


class Resumed(Record):
    """The checkpoint that the program last went on from."""

    uri: str
    """Where the checkpoint is, or the word memory for a snapshot."""
    step: int | None = None
    """The step at which it was taken."""
    job: str | None = None
    """The job that wrote it, if that was another one."""


class StoredSet(Record):
    """The last whole set of artifacts."""

    number: int
    """The set's number in the job's store."""
    files: int
    """How many files the set has."""
    bytes: int
    """The size of those files together."""
    time: Timestamp
    """When the set was stored."""


class AttemptRecord(Record):
    """One start of the whole group."""

    number: int
    """The attempt's number, from 1."""
    nodes: int
    """How many nodes trained."""
    start_time: Timestamp
    """When the ranks were told to start."""
    end_time: Timestamp | None = None
    """When the attempt was over."""
    first_step: int | None = None
    """The first step that the program reported."""
    last_step: int | None = None
    """The last step that the program reported. It is set when the attempt ends."""
    reason: str | None = None
    """Why the attempt ended, in one word."""
    message: str | None = None
    """Why the attempt ended, in a sentence."""


class Straggler(Record):
    """The rank that the others keep waiting for."""

    rank: int
    """The slow rank."""
    pod: str
    """Its pod."""
    node: str | None = None
    """That pod's node."""
    cost_percent: int
    """The share of the last 30 s that the job would have saved without the delay."""
    place: str | None = None
    """The line of the program at which the rank spends the most time beyond what the others do."""


class Time(Record):
    """Where the time went, suspension aside. It is brought up to date whenever anything else changes."""

    queued_seconds: int
    """Waiting for pods: at the start, after a suspension, and in a queue."""
    training_seconds: int
    """With every rank running."""
    recovering_seconds: int
    """From a fault to the next attempt's first step."""
    goodput_percent: float | None = None
    """The share of training and recovering that went into work that was kept. Training on half of nodes counts half."""
    lost_steps: int | None = None
    """Steps that were done again after restarts."""


class Status(Record):
    """What the job is doing, and why."""

    phase: Phase = Phase.PENDING
    """Where the job stands."""
    reason: str = Reason.CREATING.value
    """Why the job is in its phase, in one word."""
    message: str = ""
    """Why the job is in its phase, in a sentence."""
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """One condition for each phase that can be waited for."""
    observed_generation: int | None = None
    """The generation of the spec that this status answers."""
    attempt: int = 1
    """Starts of the whole group, from 1."""
    failures: int = 0
    """Attempts ended by the program, and Ray workers that it brought down."""
    disruptions: int = 0
    """Attempts ended, and Ray workers taken, by the cluster."""
    restarts: int = 0
    """Attempts begun because of a failure or a disruption."""
    resizes: int | None = None
    """How often an elastic job has gone on at another size."""
    template: PinnedTemplate | None = None
    nodes: Nodes | None = None
    progress: Progress | None = None
    checkpoint: SavedCheckpoint | None = None
    resumed_from: Resumed | None = None
    output: str | None = None
    """Where the final model is."""
    store: str | None = None
    """The job's own folder in its store, which holds its history and artifacts."""
    store_endpoint: str | None = None
    """The S3 server of that store, unless it is AWS."""
    artifacts: StoredSet | None = None
    not_kept: str | None = None
    """What is not reaching the store at the moment, and why."""
    attempts: list[AttemptRecord] | None = None
    """The last 10 attempts, the oldest first."""
    ray_cluster: RayCluster | None = None
    """Which kind of Ray cluster was chosen. It stays for the job's life."""
    kube_ray_pods: list[str] | None = None
    """For each node rank, the name of the pod that KubeRay made for it, or an empty string."""
    last_failure: Failure | None = None
    straggler: Straggler | None = None
    warnings: list[str] | None = None
    """The reasons of the warnings that the last attempt raised, which outlast their Events here."""
    time: Time | None = None
    start_time: Timestamp | None = None
    """When the operator first saw the job."""
    completion_time: Timestamp | None = None
    """When the job succeeded or failed."""
    group: Group | None = None

    @property
    def saved(self) -> SavedCheckpoint | None:
        """The last checkpoint in storage, if there is one."""
        return self.checkpoint if self.checkpoint and self.checkpoint.uri else None

    @property
    def steps_done(self) -> int:
        """The step that the program last reported, or 0."""
        return (self.progress and self.progress.step) or 0

    @property
    def metrics(self) -> dict[str, str]:
        """The last value of each metric that the program has reported."""
        return (self.progress and self.progress.metrics) or {}

    @property
    def finished(self) -> bool:
        return self.phase in (Phase.SUCCEEDED, Phase.FAILED)

    @property
    def finished_or_suspended(self) -> bool:
        return self.finished or self.phase == Phase.SUSPENDED


def public_status(stored: Json) -> Json:
    """Return a stored status without `group`, for readers other than the operator.

    The first release kept the warnings and KubeRay's pods only in the group, and a finished job is never written again.
    So those two fields are filled in from a group of that release's format.
    """
    earlier: Json = {}
    match stored:
        case {"group": {"version": 1, "warned": [_, *_] as warned}}:
            earlier["warnings"] = list(map(str, warned))
    match stored:
        case {"group": {"version": 1, "ray": {"adopted": [_, *_] as adopted}}}:
            earlier["kubeRayPods"] = list(map(str, adopted))
    return earlier | {name: value for name, value in stored.items() if name != "group"}
