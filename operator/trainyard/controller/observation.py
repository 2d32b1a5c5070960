"""What goes into the core: all that the operator knows about one job at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trainyard.api.job import Job
from trainyard.api.reasons import Reason
from trainyard.api.template import PinnedTemplate
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.pods.state import PodState
from trainyard.protocol.reports import Report
from trainyard.settings import Settings


@dataclass(frozen=True, slots=True)
class ReceivedReport:
    """An agent's last report, with the pod that sent it and the time at which it came."""

    report: Report
    pod_uid: str
    at: float


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why the API server would not create one of the job's children."""

    message: str
    permanent: bool
    reason: str = Reason.CREATION_REFUSED


@dataclass(frozen=True, slots=True)
class Observation:
    job: Job
    settings: Settings
    now: float
    pods: Mapping[str, PodState] = field(default_factory=dict)
    reports: Mapping[str, ReceivedReport] = field(default_factory=dict)
    """The last report of each member, by pod name. A report stays for a while after its pod is gone."""
    listening_since: float = 0.0
    """Since when agents have been able to reach this operator. Silence before that time proves nothing."""
    fresh: bool = False
    """Whether the pods were read from the API server for this pass, and not from the cache."""
    rival_at: float = float("-inf")
    """When a younger job last had a partial group. It is looked up only once this job's own partial group is due."""
    refusal: Refusal | None = None
    complaints: Mapping[str, Obstacle] = field(default_factory=dict)
    """What holds up the subject that an earlier plan asked about, by the subject's name."""
    has_kuberay: bool = False
    """Whether KubeRay is installed. It is looked up only for a Ray job that has yet to choose its kind of cluster."""
    template: PinnedTemplate | str | None = None
    """The job's template, or why it was not found. It is looked up only for a job that is to pin one."""

    @property
    def where(self) -> str:
        """The flag with which a trainyard command finds this job."""
        return "--local" if self.settings.local else f"-n {self.job.namespace}"
