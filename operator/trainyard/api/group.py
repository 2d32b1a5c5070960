"""What the operator remembers of a job beyond what the status shows to users. It is stored in status.group."""

from enum import StrEnum
from operator import not_

from pydantic import Field

from trainyard.api.failure import Fault
from trainyard.api.model import Record

VERSION = 1
"""The newest format of Group that this release can read."""


class Stage(StrEnum):
    DORMANT = "Dormant"
    ASSEMBLING = "Assembling"
    RUNNING = "Running"
    STOPPING = "Stopping"


class Streak(Record):
    """What has gone wrong since the last checkpoint or snapshot at a later step."""

    step: int = 0
    """The step of that checkpoint or snapshot."""
    snapshot_in: int | None = None
    """The attempt that took it, if it is a snapshot."""
    stuck: int = Field(0, exclude_if=not_)
    """Failures of the later attempts, which have started from that snapshot and have taken no further one."""
    failures: int = 0
    """The failures that count against maxFailures."""
    hardware: int = Field(0, exclude_if=not_)
    """Hardware faults that were counted as disruptions."""
    idle: int = 0
    """Failed attempts in a row that made no progress."""
    node: str | None = None
    """The node on which the last failure began."""


class Setback(Record):
    """How far an attempt had come, until it is known from where the next one goes on."""

    reached: int
    """The last step that the attempt did."""
    kept: int
    """The step from which the next attempt was expected to go on."""
    seconds_per_step: float = 0
    """The attempt's pace."""


class Clock(Record):
    """The seconds that the job has spent on each activity, counted up to the last write."""

    at: float
    """When the last write was, in seconds since 1970."""
    queued: float = 0
    """See time.queuedSeconds."""
    held: float = Field(0, exclude_if=not_)
    """The part of queued in which a queue or a gang scheduler held the job back."""
    training: float = 0
    """See time.trainingSeconds."""
    recovering: float = 0
    """See time.recoveringSeconds."""
    recovering_before: float | None = None
    """The value of recovering when the last fault came."""
    wasted: float = 0
    """The part of training that no checkpoint kept."""
    short: float = Field(0, exclude_if=not_)
    """The part of training that the nodes which an elastic job lacked would have done."""
    lost_steps: int = Field(0, exclude_if=not_)
    """See time.lostSteps."""
    setback: Setback | None = None
    stepped: bool = False
    """Whether this attempt's time to its first step has been booked."""


class PinnedCode(Record):
    """The code that the job's first pod got from its ConfigMap or from S3."""

    digest: str = Field(max_length=64)
    """The code's SHA-256."""
    version: str | None = Field(None, max_length=1024)
    """The object's version, if its bucket keeps them."""


class MemberRecord(Record):
    """One member of the group. A member outlives its pods."""

    id: int
    """The member's number in its job. The names of its pods and its host name follow from it."""
    role: str
    """What the member does: worker, head, driver or submitter."""
    group: str | None = None
    """The group that a Ray worker belongs to."""
    serial: int = Field(0, exclude_if=not_)
    """Which of the member's successive pods is the current one. The pod's name follows from it."""
    rank: int | None = None
    """The member's node rank. A member without one takes no part in the attempt."""
    pod: str | None = None
    """The name of the current pod, if KubeRay made it."""
    joining: bool = Field(False, exclude_if=not_)
    """Whether the member's lost pod is being replaced while the attempt goes on."""


class RayGroup(Record):
    """What the operator remembers of a Ray job only."""

    head: str | None = None
    """The UID of the head's pod."""
    address: str | None = None
    """The address of the head's pod."""
    joining: list[int] = Field(default_factory=list)
    """The ids of the members that are joining. The first release reads this in place of members."""
    lost: Fault | None = None
    lost_at: float | None = None
    """When the last loss of a worker or a submitter was counted."""
    replacement_joined_at: float | None = None
    """When the last of the pods that replace that loss joined."""
    progress_at: float | None = None
    """When the step that the status shows was reported."""
    completed_at: float | None = None
    """When the driver was seen to have finished, and the workers were asked for their last progress."""
    serial: int = 0
    """Which of the job's successive RayClusters is the current one. The RayCluster's name follows from this."""
    adopted: list[str] = Field(default_factory=list)
    """For each member, the pod that KubeRay made for it. The first release reads this in place of members."""
    dismissed: list[str] = Field(default_factory=list)
    """KubeRay's pods that have been members and still exist."""


class Round(Record):
    """The operator's latest question to the nodes, whether their files form a whole set of artifacts."""

    number: int = 0
    """The round's number, which becomes that of its set. It never repeats in a job."""
    asked_at: float | None = None
    """When the nodes were asked. It is unset while no round is under way."""
    final: bool = False
    """Whether the attempt's processes had ended by then."""
    agreed: bool = False
    """Whether every node has said yes, so that the first member is to write the set."""
    closed_at: float | None = None
    """Since when the attempt stores no further set."""


class Sizing(Record):
    """What the operator remembers only of a job that is elastic or has spares."""

    full: int = 0
    """The value of nodes when the job first started. A Trainer's global batch is that of so many nodes."""
    trained: int = 0
    """How many nodes trained last."""
    shares: int | None = None
    """The number of equal parts that the program's batch has. The job trains only on sizes that divide it."""
    target: int | None = None
    """The size that a resize under way is to reach."""
    settle_by: float | None = None
    """Until when a suspension waits for the attempt after a resize, since only memory has the newest state."""
    gathering_since: float | None = None
    """Since when enough pods have been ready to start, or to grow."""
    lost_at: float = 0
    """When the last disruption was counted."""
    hold: float = 0
    """For how many seconds after that the job does not grow."""
    retry_at: float | None = None
    """No pod without a rank is created before this time."""
    refusal: str | None = None
    """Why the API server last refused such a pod."""
    next_serial: int = 0
    """The serial of the next member that is added, so that no pod's name is used twice."""
    imports: str | None = None
    """The modules that the training pods keep warm, with spaces between them."""


class Group(Record):
    """The operator's own record of the current attempt. Not an interface: read the other fields."""

    version: int = VERSION
    """The format of this record."""
    stage: Stage
    """Whether there are no pods, or the ranks are to wait, run or stop."""
    since: float
    """When this stage began, in seconds since 1970."""
    members: list[MemberRecord] = Field(default_factory=list, exclude_if=not_)
    """The group's members, in the order of their ids."""
    serials: list[int]
    """For each member, its serial. The first release reads this in place of members."""
    spec_digest: str = ""
    """A digest of the spec that the pods were built from. From version 2 on, it begins with its version."""
    admission: int = Field(0, exclude_if=not_)
    """Which of the job's successive Workloads and PodGroups is the current one. Their name follows from this."""
    causes: dict[str, int] = Field(default_factory=dict, exclude_if=not_)
    """Faults that the job has gone on after, by reason."""
    avoid: list[str] = Field(default_factory=list)
    """Nodes that new pods stay away from if they can."""
    streak: Streak = Field(default_factory=Streak)
    clock: Clock
    code: PinnedCode | None = None
    ray: RayGroup | None = None
    round: Round | None = None
    size: Sizing | None = None
    snapshots_since: int = Field(0, exclude_if=not_)
    """Snapshots of attempts before this one are not to be resumed."""
    frugal: bool = Field(False, exclude_if=not_)
    """Whether the job has run out of memory, and so has neither snapshots nor a warm parent that it did not name."""
    addresses: list[str] = Field(default_factory=list, exclude_if=not_)
    """By member id, the address of each pod that had a rank at the last start, if members probe each other."""

    closing: str | None = None
    """Why a warm cluster is ending, as a reason."""

    address: str | None = None
    """Rank 0's address."""
    resume_from: str | None = None
    """The last checkpoint when the ranks started."""
    retry_at: float | None = None
    """No pod is created and no rank started before this time."""
    partial_since: float | None = None
    """Since when some pods have had a node and others have found none."""
    suspected_at: float | None = None
    """When a rank lost touch with its peers, while no cause has shown."""
    hung_at: float | None = None
    """When the ranks were asked for their stacks."""
    held_at: float | None = None
    """Since when the job has failed for good, and keeps its pods for restart.holdSeconds."""
    fault: Fault | None = None
    ran_seconds: float = 0
    """How long the ranks had run when the fault came."""
    warned: list[str] = Field(default_factory=list)
    """Reasons of the warnings raised in this attempt."""

    def entering(self, stage: Stage, now: float) -> "Group":
        """Return the group in a new stage, with the previous stage's timers cleared."""
        return self.but(
            stage=stage, since=now, retry_at=None, partial_since=None, suspected_at=None, hung_at=None, held_at=None
        )
