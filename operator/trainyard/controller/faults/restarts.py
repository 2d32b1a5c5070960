"""Counts a fault, and decides what follows from it: another attempt, or the end of the job."""

from trainyard.api.failure import Fault, Kind
from trainyard.api.group import Round, Stage
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Phase, Status
from trainyard.controller import calls, phases
from trainyard.controller.faults import memory
from trainyard.controller.group import avoiding, group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.progress import unsaved_work
from trainyard.controller.runtime import Runtime

MAX_BACKOFF_SECONDS = 60
MAX_CAUSES = 16
"""How many reasons are counted apart. A program can make up reasons, and each becomes a series of a metric."""
LONG_ATTEMPT_SECONDS = 10
"""An attempt that ran this long counts as progress, since many programs report nothing."""


def count(status: Status, fault: Fault, observation: Observation, runtime: Runtime) -> Decision:
    """Count the fault as a disruption or as a failure, and end the job if it is one failure too many."""
    limit, streak = observation.job.spec.restart.max_failures, group_of(status).streak
    status = status.but(last_failure=fault.failure)
    if node := _broken_node(fault, runtime):
        status = avoiding(status, [node])
    if fault.kind == Kind.DISRUPTION:
        if fault.failure.reason == Reason.HARDWARE_FAULT:
            status = with_group(status, streak=streak.but(hardware=streak.hardware + 1))
        return Decision(_with_cause(status.but(disruptions=status.disruptions + 1), fault))
    if _is_of_a_call(fault, status, observation):
        return Decision(_with_cause(status.but(failures=status.failures + 1), fault))
    status = with_group(status.but(failures=status.failures + 1), streak=streak.but(failures=streak.failures + 1))
    if not fault.fatal and streak.failures < limit:
        return Decision(_with_cause(status, fault))
    spent = "" if fault.fatal else f" (failure {streak.failures + 1} with no new checkpoint; maxFailures is {limit})"
    return phases.finish(status, Phase.FAILED, fault.failure.reason, fault.summary + spent, observation.now)


def charge(status: Status, fault: Fault, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Count the fault that stopped the attempt, choose the pods to replace, and begin the next attempt."""
    spec, now = observation.job.spec, observation.now
    if fault.failure.reason == Reason.REFRESHING and spec.interactive:
        return refresh(runtime.replace(status, _leaving(members, spec)), fault.summary, now, runtime)
    memory_to_blame = memory.is_to_blame(fault, status, members)
    excused = memory_to_blame and fault.kind != Kind.DISRUPTION
    if loss := runtime.counted_loss(status, fault):
        fault, counted = loss, Decision(status)
    elif excused:
        counted = Decision(status.but(last_failure=fault.failure))
    else:
        if (counted := count(status, fault, observation, runtime)).status.finished:
            return counted
        counted = memory.after_failure(counted.status, fault)
    counted = counted.then(memory.do_without) if memory_to_blame else counted
    status = counted.status
    leaving, culprit = _leaving(members, spec), [member for member in members if member.name == fault.failure.pod]
    message, pause = fault.summary.removesuffix("."), 0
    if not loss and _broken_node(fault, runtime):
        message += ". The pod moves"
        leaving += culprit
    if not (loss or excused or _is_of_a_call(fault, status, observation)) and fault.kind != Kind.DISRUPTION:
        streak = group_of(status).streak
        node, idle = fault.failure.node, 0 if _made_progress(status, members) else streak.idle + 1
        status = with_group(status, streak=streak.but(idle=idle, node=node))
        if runtime.runs_ranks and node and node == streak.node and node not in group_of(status).avoid:
            status, message = avoiding(status, [node]), f"{message}. It is the second failure there, so the pod moves"
            leaving += culprit
        if idle > 1:
            pause = min(MAX_BACKOFF_SECONDS, 2 ** min(idle - 2, 16))
            message += f". The last {idle} attempts made no progress, so the next waits {pause} s"

    warned = unsaved_work.warn_of_loss(status, members, spec, runtime)
    status = next_attempt(runtime.replace(warned.status, leaving), now, runtime)
    status = status.but(restarts=status.restarts + (not excused))
    status = with_group(status, retry_at=now + pause if pause else None)
    status = phases.say(phases.at_rest(status), Phase.RESTARTING, fault.failure.reason, message)
    return Decision(status, (Event(status.reason, status.message, warning=True), *counted.events, *warned.events))


def refresh(status: Status, message: str, now: float, runtime: Runtime) -> Decision:
    """Begin a warm cluster's next attempt, and count nothing."""
    status = phases.at_rest(next_attempt(status, now, runtime))
    return Decision(phases.say(status, Phase.RESTARTING, Reason.REFRESHING, message))


def next_attempt(status: Status, now: float, runtime: Runtime) -> Status:
    """Return the status with the next attempt assembling, and with what held only for the last attempt cleared."""
    group = group_of(status).entering(Stage.ASSEMBLING, now)
    group = group.but(address=None, resume_from=None, fault=None, warned=[], clock=group.clock.but(stepped=False))
    group = group.but(round=group.round and Round(number=group.round.number))
    return runtime.next_attempt(status.but(attempt=status.attempt + 1, group=group, straggler=None))


def _leaving(members: list[Member], spec: Spec) -> list[Member]:
    """Return the members whose pods cannot serve the next attempt."""
    return [m for m in members if not (spec.restart.in_place and m.has_agent and m.reusable)]


def _is_of_a_call(fault: Fault, status: Status, observation: Observation) -> bool:
    """Return whether a failure came while a warm cluster took calls. Only its client decides whether to try again."""
    started = group_of(status).address is not None and fault.failure.reason != Reason.PIP_FAILED
    return started and calls.is_open(status, observation.job.spec)


def _broken_node(fault: Fault, runtime: Runtime) -> str | None:
    """Return the node whose hardware failed. A driver raises what happened on any node, so its own is not to blame."""
    failure = fault.failure
    of_driver = not runtime.runs_ranks and (failure.exit_code or failure.signal)
    return failure.node if failure.reason == Reason.HARDWARE_FAULT and not of_driver else None


def _with_cause(status: Status, fault: Fault) -> Status:
    causes, reason = group_of(status).causes, fault.failure.reason
    cause = reason if reason in causes or len(causes) < MAX_CAUSES else "Other"
    return with_group(status, causes=causes | {cause: causes.get(cause, 0) + 1})


def _made_progress(status: Status, members: list[Member]) -> bool:
    stepped = any(member.current and member.current.pace.has_stepped for member in members)
    return stepped or group_of(status).ran_seconds >= LONG_ATTEMPT_SECONDS
