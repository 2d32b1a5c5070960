"""Decides when a running job changes its size by plan, and what follows once its ranks have stopped for that."""

from trainyard.api.failure import Fault, Kind
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.faults import restarts
from trainyard.controller.group import group_of, size_of, with_size
from trainyard.controller.members import Member, ranked, unranked
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.controller.progress import unsaved_work
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import limits, ranking

STEADY_SECONDS = 3
"""How long new pods must have been ready before the job grows, so that one with imports to do has begun them."""
SETTLE_SECONDS = 120
"""How long a stop waits for an attempt to take up the state that it was given."""
FIRST_HOLD, LONGEST_HOLD, CALM_SECONDS = 30, 960, 1800
NOTHING_SAVED = "It does not grow, since it has reported no checkpoint and would lose its work."


def plan(status: Status, members: list[Member], observation: Observation) -> Decision:
    """Set the target of a resize if one is due. A job shrinks at once, and grows by the rule in docs/size.md."""
    now, sizing, sizes = observation.now, size_of(status), limits.usable(status, observation.job.spec)
    training, waiting = ranked(members), unranked(members)
    available = len(training) + sum(member.available for member in waiting)
    size = limits.fitting(sizes, available)
    if size == len(training) or size > available:
        return Decision(with_size(status, gathering_since=None))
    since = sizing.gathering_since or now
    due = group_of(status).since + SETTLE_SECONDS if _is_starting(status, training) else 0
    if size > len(training) and len(training) in sizes:
        if _would_lose_work(status, training) or unsaved_work.is_nearly_done(status):
            return Decision(with_size(status, gathering_since=None))
        coming = size < sizes[-1] and any(not (m.available or ranking.is_shut_out(m, status)) for m in waiting)
        due = max(due, since + (ranking.GATHER_SECONDS if coming else STEADY_SECONDS), sizing.lost_at + sizing.hold)
    if now < due:
        return Decision(with_size(status, gathering_since=since), wake_at=(due,))
    return Decision(with_size(status, gathering_since=None, target=size, settle_by=None))


def request(status: Status) -> Fault | None:
    """Return the stop for the resize that `plan` has just decided on, if there is one."""
    sizing = size_of(status)
    if not sizing.target:
        return None
    message = f"The job is being resized from {sizing.trained} to {sizing.target} node{'s' * (sizing.target > 1)}"
    return Fault.of_job(Kind.RESIZE, Reason.RESIZING, message, graceful=True)


def restart(
    status: Status, fault: Fault, members: list[Member], observation: Observation, runtime: Runtime
) -> Decision:
    """Begin the attempt at the new size. Nothing is counted, and other stops wait until it has taken up the state."""
    now, leaving = observation.now, [member for member in members if not member.reusable]
    warned = unsaved_work.warn_of_loss(status, members, observation.job.spec, runtime)
    status = restarts.next_attempt(runtime.replace(warned.status, leaving), now, runtime)
    in_memory = any(member.current and member.current.snapshot for member in members)
    status = with_size(status, settle_by=now + SETTLE_SECONDS if in_memory else None)
    return Decision(phases.say(phases.at_rest(status), Phase.RESTARTING, Reason.RESIZING, fault.summary), warned.events)


def settle(status: Status, members: list[Member], now: float) -> Decision:
    """Stop holding back a suspension once the attempt after a resize has its state, or has had its time."""
    if not (due := size_of(status).settle_by):
        return Decision(status)
    if now >= due or any(map(_has_begun, members)):
        return Decision(with_size(status, settle_by=None))
    return Decision(status, wake_at=(due,))


def after_loss(status: Status, now: float) -> Status:
    """Put off growing after a disruption. The hold doubles with each one that comes soon after the last."""
    sizing = size_of(status)
    hold = min(LONGEST_HOLD, 2 * sizing.hold) if sizing.hold and now < sizing.lost_at + CALM_SECONDS else FIRST_HOLD
    return with_size(status, lost_at=now, hold=hold)


def why_not_larger(status: Status, members: list[Member], spec: Spec) -> str:
    """Return a sentence on what keeps the job below `nodes`, or nothing."""
    sizing = size_of(status)
    if not sizing.trained or sizing.trained >= spec.nodes:
        return ""
    if sizing.trained >= limits.usable(status, spec)[-1]:
        return f"Its global batch cannot be shared evenly among {spec.nodes}."
    if _would_lose_work(status, ranked(members)):
        return NOTHING_SAVED
    if obstacle := next((m.pod.obstacle for m in unranked(members) if m.pod and m.pod.obstacle), None):
        return f"Its other pods wait: {obstacle.message or obstacle.reason}"
    if sizing.refusal:
        return f"Its other pods were refused: {sizing.refusal}"
    if unsaved_work.is_nearly_done(status):
        return "It is too near its end to grow."
    held = f", and no sooner than {sizing.hold:.0f} s after its last loss" if sizing.hold else ""
    return f"It grows when enough other pods are ready{held}."


def _has_begun(member: Member) -> bool:
    report = member.current
    return bool(report and (report.resumed or report.pace.has_stepped))


def _is_starting(status: Status, training: list[Member]) -> bool:
    """Return whether the ranks may not be able to save yet, though an earlier attempt has left them state."""
    return status.phase != Phase.RUNNING or bool(
        (status.progress or status.checkpoint) and not any(map(_has_begun, training))
    )


def _would_lose_work(status: Status, training: list[Member]) -> bool:
    saves = any(member.current and member.current.snapshot for member in training) or status.saved or status.artifacts
    return bool(status.steps_done) and not saves
