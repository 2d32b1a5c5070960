"""The questions that the stages ask a job's runtime, with PyTorch's answers. ray/runtime.py gives Ray's."""

from collections.abc import Iterator

from trainyard.api.failure import Fault
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.controller.group import avoiding, with_new_pods
from trainyard.controller.members import Member, members_of
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Prune, Subject
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.pods.state import PodState
from trainyard.protocol.orders import Order
from trainyard.protocol.reports import ReportedProgress


class Runtime:
    """A group whose pods the operator makes, whose ranks the agents start, and in which any loss ends the attempt."""

    runs_ranks = True
    """Whether the agents start the ranks. If so, a rank's failure names its node, and its stack can be taken."""
    program = "Every rank"
    """What messages call the processes whose success is the job's."""
    how_to_save = "trainyard_checkpoint.Checkpointer, or name its own checkpoints with report(checkpoint=...)."

    # The members

    def members(self, status: Status, observation: Observation) -> list[Member]:
        return members_of(observation, status, self.head(status))

    def head(self, status: Status) -> str | None:
        """Return the UID of the pod that the other members must join."""
        return None

    def begin(self, status: Status, observation: Observation) -> Status:
        """Return the status with which the job leaves the dormant stage, before its members are named."""
        return status

    def adopt(self, status: Status, observation: Observation) -> Decision:
        """Give the pods that another controller has made to members, and follow it as it adds and removes pods."""
        return Decision(status)

    def follow_head(self, status: Status, members: list[Member]) -> Status:
        """Return the status with the head that the assembling members are to join."""
        return status

    def replace(self, status: Status, leaving: list[Member]) -> Status:
        """Return the status with new pods for these members. They avoid dead nodes, which the scheduler sees late."""
        status = with_new_pods(status, {member.record.id for member in leaving})
        return avoiding(status, [m.pod.node for m in leaving if m.pod and m.pod.node and m.lost])

    def order(self, status: Status, order: Order) -> Order:
        """Return the order with the runtime's own fields set."""
        return order

    # What a loss means

    def patience(self, fault: Fault, members: list[Member]) -> float:
        """Return for how many seconds a better cause than this fault may still show."""
        return 0

    def replace_lost(self, status: Status, members: list[Member], observation: Observation) -> Decision | None:
        """Count and replace the members whose loss need not end the attempt. Return None if there is none."""
        return None

    def await_replacements(self, status: Status, members: list[Member], observation: Observation) -> Decision | None:
        """Wait for the pods that `replace_lost` named. Return None once they all take part."""
        return None

    def replacements_joined(self, status: Status, now: float) -> Status:
        return status

    def workers_removed(self, status: Status, now: float) -> Status:
        """Return the status of an attempt that goes on without some of its workers, since the job has been shrunk."""
        return status

    def earliest_stop(self, status: Status, members: list[Member]) -> float:
        """Return the time before which a request to stop must wait."""
        return 0

    def counted_loss(self, status: Status, fault: Fault) -> Fault | None:
        """Return the loss of which this fault is a symptom, if that loss has been counted already."""
        return None

    def next_attempt(self, status: Status) -> Status:
        """Return the status without what the runtime remembers of the attempt that is over."""
        return status

    # Progress

    def merged_progress(self, status: Status, reported: list[ReportedProgress]) -> ReportedProgress | None:
        """Return the job's progress if each report holds only a part of it, and otherwise None."""
        return None

    def with_progress_time(self, status: Status, at: float | None) -> Status:
        """Return the status with the time at which the progress that it shows was reported."""
        return status

    def await_last_reports(self, status: Status, members: list[Member], observation: Observation) -> Decision | None:
        """Wait, after the program has succeeded, for progress that is not reported yet. Return None if none is."""
        return None

    # The job's children

    def pod_owner(self, status: Status, observation: Observation) -> Subject | None:
        """Return the object through which another controller makes the job's pods now."""
        return None

    def late_owner(self, status: Status, observation: Observation) -> tuple[Subject, Obstacle] | None:
        """Return the pods' owner and what holds it up, if it lacks pods that it should have made by now."""
        return None

    def may_create(self, members: list[Member]) -> bool:
        """Return whether the pods that the operator makes itself may be created now."""
        return True

    def kept_pods(self, status: Status, observation: Observation) -> set[str]:
        """Return the names of pods that stay even if they are no members."""
        return set()

    def needs_grace(self, stray: PodState, spec: Spec) -> bool:
        """Return whether a pod that is no member any more still has work for its grace period."""
        return False

    def prunes(self, status: Status, observation: Observation) -> tuple[Prune, ...]:
        return ()

    # Messages

    def location(self, spec: Spec, nodes: int) -> str:
        """Return where the program runs, as messages say it."""
        if nodes < spec.nodes:
            return f"{nodes} of {spec.nodes} nodes"
        return f"{nodes} node{'s' * (nodes > 1)}"

    def cautions(self, status: Status, observation: Observation) -> Iterator[tuple[Reason, str]] | None:
        """Return the warnings for a job that trains outside its own pods, or None if it trains in them."""
        return None
