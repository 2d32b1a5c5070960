"""The report: the whole state of one pod's agent, sent on each change and as a heartbeat."""

from enum import StrEnum
from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from trainyard.api.failure import Failure, Fault, Kind
from trainyard.api.model import first_problem
from trainyard.api.text import as_reason, plain
from trainyard.protocol.message import Message

MAX_METRICS = 32
MAX_TEXT = 4096


def _without_zone(address: str) -> str:
    """Return a valid IP address without its IPv6 zone, which may be any text and would mean nothing on another node."""
    return str(ip_address(address)).partition("%")[0]


Text = Annotated[str, StringConstraints(max_length=MAX_TEXT), AfterValidator(plain)]
Word = Annotated[str, StringConstraints(max_length=128), AfterValidator(lambda text: " ".join(plain(text).split()))]
ReasonText = Annotated[str, AfterValidator(as_reason)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Measure = Annotated[float, Field(ge=0, lt=2**53)]


class BadReport(Exception):
    pass


class AgentState(StrEnum):
    PREPARING = "preparing"
    IDLE = "idle"
    """No rank is alive, and the agent could start an attempt."""
    RUNNING = "running"
    STOPPING = "stopping"
    COMPLETED = "completed"
    """Every rank exited 0 without being asked to stop."""


class RankFailure(Message):
    kind: Literal["Limit", "Signal", "Error", "Communication"]
    reason: ReasonText
    summary: Text
    message: Text = ""
    rank: Count | None = None
    exit_code: Count | None = None
    signal: Word | None = None
    fatal: bool = False
    at: Measure = 0

    def as_fault(self) -> Fault:
        fields = self.model_dump(include={"reason", "message", "rank", "exit_code", "signal"}, by_alias=False)
        return Fault(kind=Kind(self.kind), summary=self.summary, failure=Failure(**fields), fatal=self.fatal)


class ReportedCheckpoint(Message):
    uri: Text
    step: Count | None = None


class ReportedResume(ReportedCheckpoint):
    job: Word | None = None


class ReportedSnapshot(Message):
    step: Count | None = None
    """The step of the newest snapshot that is whole on all ranks."""


class Pace(Message):
    """How fast the ranks step. The agent measures this, so that an outage of the operator is no stall."""

    quiet_seconds: Measure = 0
    """The time since the step moved, or a rank began or ended other work. It stops growing when the ranks stop."""
    first_step_seconds: Measure | None = None
    """The time from the start of the ranks to their first step, or None until they have taken it."""
    seconds_per_step: Measure | None = None
    busy: bool = False
    frozen: bool = False
    """Whether a rank has been stopped by a signal."""

    @property
    def has_stepped(self) -> bool:
        return self.first_step_seconds is not None


class Stack(Message):
    """Where one rank's main thread stands."""

    rank: Count
    place: Text
    communicating: bool = False
    frozen: bool = False


class Breakpoint(Message):
    """Where one rank waits for a debugger, or is being debugged."""

    rank: Count
    place: Text


class RankWaiting(Message):
    rank: Count
    waiting: Annotated[str, StringConstraints(pattern=r"^[a-z-]{0,120}$")]
    """For each second, how much of it the rank waited for its peers: from a for none to z for all, or - if unknown."""
    lines: dict[Word, Count] = Field(default_factory=dict, max_length=8)
    """The lines of the program at which the rank has lately spent the most time, each with its percentage."""


class Waiting(Message):
    """The last minute of a pod's ranks, second by second."""

    until: Count
    """When the last of those seconds ended, by the pod's clock."""
    stepped: Annotated[str, StringConstraints(pattern=r"^[01]{0,120}$")]
    """For each second, whether the step moved in it."""
    ranks: list[RankWaiting] = Field(max_length=256)


class Calls(Message):
    """The state of one pod of a warm cluster."""

    running: Word | None = None
    """The name of the call or script that runs here. A very short call is never reported."""
    idle: bool = False
    """Whether the pod has had no call for interactive.idleSeconds."""
    closed: bool = False
    """Whether the cluster has been told to end."""
    restart: RankFailure | None = None
    """Why the client wants new ranks."""
    graceful: bool = False
    """Whether the present ranks are to get time to save first."""
    raised: RankFailure | None = None
    """The exception with which the last call ended a while ago, if no client has fetched it."""


class ReportedProgress(Message):
    step: Count | None = None
    first_step: Count | None = None
    total_steps: Count | None = None
    eta_seconds: Count | None = None
    samples_per_second: Measure | None = None
    metrics: dict[Word, Word] = Field(default_factory=dict, max_length=MAX_METRICS)
    at: Measure | None = None
    """When the progress was reported. It is set only on Ray, where the newest report counts."""
    exited: bool = False
    """Whether every process of the pod that reported a step has finished."""


class WrittenSet(Message):
    number: Count
    files: Count
    bytes: Count
    only_growth: bool = False
    """Whether the set differs from the one before only in logs that have grown."""


class StoreReport(Message):
    """The state of a pod's uploader."""

    keeps_files: bool = False
    """Whether the pod has artifacts. A program can name some while it runs."""
    attempt: Count = 0
    """The attempt for which the artifacts are in place. The next five fields are about that attempt."""
    ready_after: Count | None = None
    """If the pod's files are whole and uploaded, the number of the last set that the uploader knows of."""
    news: bool = False
    """Whether the files differ from that set."""
    answered: Count = 0
    """The number of the last round that the uploader has answered."""
    quiet: bool = False
    """The answer: the files had been quiet while their writers were alive, and have not changed since."""
    clean: bool = False
    """The answer: the files' writers have all exited cleanly."""
    written: WrittenSet | None = None
    settled: Count = 0
    """The last attempt of which nothing is left to upload."""
    artifacts_problem: Text | None = None
    history_problem: Text | None = None


class Report(Message):
    sequence: Count
    """A number that rises with every change of the report."""
    address: Annotated[str, StringConstraints(max_length=128), AfterValidator(_without_zone)]
    capabilities: list[Word] = Field(default_factory=list, max_length=64)
    """What this agent can do beyond the first release's. The names are in capabilities.py."""
    exchange: Count = 1
    """The version of what this pod's ranks send each other through the checkpoint package."""
    attempt: Count = 0
    """The last attempt that the agent started or was told to stop. The rest of the report is about that one."""
    state: AgentState = AgentState.IDLE
    terminating: bool = False
    """Whether the agent itself got SIGTERM."""
    failure: RankFailure | None = None
    broken: RankFailure | None = None
    """Why this pod can take part in no attempt: it could not be prepared, or its Ray node died."""
    head: Word | None = None
    """The head, as an order named it, that this pod's Ray node has joined."""
    pending: bool = False
    """Whether the program has been handed to an external cluster, which has not started it yet."""
    progress: ReportedProgress | None = None
    saves: bool | None = None
    """Whether the program has imported the checkpoint package. The first release's agent does not say."""
    checkpoint: ReportedCheckpoint | None = None
    resumed: ReportedResume | None = None
    snapshot: ReportedSnapshot | None = None
    batch_shares: Count | None = None
    """The program's global batch stays the same on any number of nodes that divides this. With 0, on any at all."""
    imports: Text | None = None
    """The modules that the pod's warm parent has learnt to import, with spaces between them."""
    spends_memory: bool = False
    """Whether the pod has snapshots, or a warm parent that the job did not ask for."""
    reached: list[Word] = Field(default_factory=list, max_length=16)
    """The peers' addresses that answer probes."""
    unreached: list[Word] = Field(default_factory=list, max_length=16)
    """The peers' addresses that have answered probes before, but not for the last jobs.probeSeconds."""
    pace: Pace = Field(default_factory=Pace)
    stacks: list[Stack] | None = Field(None, max_length=256)
    """The ranks' stacks, once an order has asked for them."""
    breakpoints: list[Breakpoint] = Field(default_factory=list, max_length=256)
    waiting: Waiting | None = None
    calls: Calls | None = None
    output: Text | None = None
    warnings: dict[ReasonText, Text] = Field(default_factory=dict, max_length=16)
    store: StoreReport | None = None

    @classmethod
    def parse(cls, data: bytes) -> "Report":
        try:
            return cls.model_validate_json(data)
        except ValidationError as invalid:
            raise BadReport(plain(first_problem("report", invalid))) from None

    @property
    def essence(self) -> object:
        """The part of the report whose change calls for a decision at once."""
        pod = self.terminating, self.broken, self.head, self.store, self.unreached, self.batch_shares
        ranks = self.pending, self.failure, self.warnings, self.stacks, self.resumed, self.breakpoints, self.calls
        return pod, self.attempt, self.state, ranks
