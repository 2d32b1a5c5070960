"""What comes out of the core: a status to write, and actions to take after that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from trainyard.api.model import Json
from trainyard.api.status import Status
from trainyard.controller.pods.state import PodState


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Subject:
    """Something that is stuck for a reason that the operator's watches do not show."""

    kind: Literal["Pod", "RayCluster", "Workload"]
    name: str
    uid: str = ""


@dataclass(frozen=True, slots=True)
class Decision:
    """A new status, with the Events that announce it and what the pass needs next."""

    status: Status
    events: tuple[Event, ...] = ()
    wake_at: tuple[float, ...] = ()
    """Times at which the decision may change though nothing else does."""
    needs_fresh_pods: bool = False
    ask_about: Subject | None = None

    def after(self, events: tuple[Event, ...]) -> "Decision":
        """Return the decision with earlier Events put before its own."""
        return replace(self, events=events + self.events)

    def then(self, decide: Callable[[Status], "Decision"]) -> "Decision":
        """Return the next decision about this status, with the Events and the wake times of both."""
        later = decide(self.status)
        return replace(later, events=self.events + later.events, wake_at=self.wake_at + later.wake_at)


@dataclass(frozen=True, slots=True)
class Removal:
    pod: PodState
    grace_seconds: int


@dataclass(frozen=True, slots=True)
class Prune:
    """Of the job's objects of this kind, all but the named one are to be deleted."""

    api_version: str
    kind: str
    name: str | None


@dataclass(frozen=True, slots=True)
class Actions:
    shared: tuple[Json, ...] = ()
    """Objects to create before the pods."""
    shared_exist: bool = False
    """Whether the shared objects probably exist. If so, a full quota that refuses them again is no obstacle."""
    create: tuple[Json, ...] = ()
    delete: tuple[Removal, ...] = ()
    end: tuple[PodState, ...] = ()
    """Pods to stop but keep, for their logs."""
    relabel: tuple[tuple[PodState, int | None], ...] = ()
    """Pods that are to show another node rank, or none."""
    remove_finalizer: tuple[PodState, ...] = ()
    """Pods to take Kueue's finalizer from."""
    mark_final: tuple[PodState, ...] = ()
    """Pods that are to tell Kueue that their group is over."""
    prune: tuple[Prune, ...] = ()
    delete_job: bool = False


@dataclass(frozen=True, slots=True)
class Plan:
    """The result of a pass. The worker writes the status first, and does the rest only if that write succeeds."""

    status: Status
    actions: Actions = Actions()
    events: tuple[Event, ...] = ()
    wake_at: float | None = None
    needs_fresh_pods: bool = False
    ask_about: Subject | None = None
    can_wait: bool = False
    """Whether only progress has changed, so the write may be put off."""


def growing_pause(waited: float, shortest: float, longest: float) -> float:
    """Return the seconds until the next try: a quarter of the time that the job has waited so far, within bounds."""
    return min(max(shortest, waited / 4), longest)
