"""The last stage of an attempt. Every rank is stopped, and only then is the fault counted, once."""

from trainyard.api.failure import Fault, Kind
from trainyard.api.group import Stage
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Phase, Status
from trainyard.controller import calls, phases
from trainyard.controller.faults import blame, holding, memory, requested_stops, restarts
from trainyard.controller.group import group_of, with_group
from trainyard.controller.keeping import last_files, rounds
from trainyard.controller.members import Member, all_completed
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.controller.progress import timekeeping, unsaved_work
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import resizes
from trainyard.controller.stages import dormant

MARGIN_SECONDS = 5
"""Added to the wait for the agents' answers, so that a dead node is known to be lost before that wait ends."""


def begin(status: Status, fault: Fault, now: float) -> Decision:
    """Enter the stage, with the best cause that is known so far."""
    group = group_of(status)
    ran = now - group.since if group.stage == Stage.RUNNING else 0
    clock = group.clock.but(
        recovering_before=None if fault.kind in (Kind.REQUEST, Kind.RESIZE) else group.clock.recovering
    )
    group = group.entering(Stage.STOPPING, now).but(fault=fault, ran_seconds=ran, clock=clock)
    return Decision(phases.say(status, status.phase, Reason.STOPPING, fault.summary).but(group=group))


def complete(status: Status, observation: Observation, runtime: Runtime) -> Decision:
    """End the job, whose program has succeeded. A warm cluster that is open goes on to wait for the next one."""
    now, spec = observation.now, observation.job.spec
    if calls.is_open(status, spec):
        return restarts.refresh(status, f"{runtime.program} finished.", now, runtime)
    if spec.interactive and (reason := group_of(status).closing):
        why = "was closed" if reason == Reason.CLOSED else f"has had no call for {spec.interactive.idle_limit} s"
        return phases.finish(status, Phase.SUCCEEDED, reason, f"The cluster {why}.", now)
    return succeed(status, now, runtime)


def succeed(status: Status, now: float, runtime: Runtime) -> Decision:
    result = f" The model is at {status.output}" if status.output else ""
    return phases.finish(status, Phase.SUCCEEDED, Reason.COMPLETED, f"{runtime.program} finished.{result}", now)


def grace_seconds(status: Status, spec: Spec) -> int:
    """Return how long the ranks get to save. An entrypoint's kubelet always gives it the whole grace period."""
    fault = group_of(status).fault
    return spec.timeouts.grace_seconds if (fault and fault.graceful) or not spec.has_agent else 0


def stop(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    now, group, spec = observation.now, group_of(status), observation.job.spec
    if all_completed(members) and last_files.within_reach(status, members):
        return last_files.before_success(status, members, observation) or complete(status, observation, runtime)
    started = group.address or not spec.has_agent  # until then, a missing pod has yet to be made
    suspects = [] if group.held_at else [member for member in members if member.pod or started]
    fault = blame.cause(suspects, observation, group.fault)
    assert fault is not None, "begin() stored one"
    if any(map(_cannot_save, members)):
        fault = fault.but(graceful=False)
    status = with_group(status, fault=fault)

    killed_at = group.since + grace_seconds(status, spec)
    deadline = max(killed_at, observation.listening_since) + observation.settings.silence_seconds + MARGIN_SECONDS
    idle = all(member.idle for member in members)
    if idle and (storing := last_files.before_verdict(status, members, now, deadline)):
        return storing
    if now < deadline and not all(member.stopped for member in members):
        # A terminated agent keeps its pod until it hears that no set will follow.
        return Decision(rounds.closed(status, now) if idle else status, wake_at=(deadline,))
    if not observation.fresh:  # the cache may not show yet that the cluster took a pod
        return Decision(status, needs_fresh_pods=True)
    verdict = _verdict(status, fault, members, observation, runtime)
    return (
        last_files.before_losing_pods(status, verdict.status, members, observation)
        or holding.before_failure(status, verdict.status, members, observation)
        or verdict
    )


def _verdict(
    status: Status, fault: Fault, members: list[Member], observation: Observation, runtime: Runtime
) -> Decision:
    """Decide what follows the attempt: another one, a suspension or the job's end."""
    now, spec = observation.now, observation.job.spec
    keeps_memory = fault.kind != Kind.REQUEST and not memory.is_to_blame(fault, status, members)
    status = timekeeping.with_waste(status, members, group_of(status).ran_seconds, keeps_memory)
    if fault.kind == Kind.RESIZE:
        return resizes.restart(status, fault, members, observation, runtime)
    if fault.kind != Kind.REQUEST:
        return restarts.charge(status, fault, members, observation, runtime)
    if (request := requested_stops.request(status, observation)) and request.fatal:
        return phases.finish(status, Phase.FAILED, request.failure.reason, request.summary, now)
    warned = unsaved_work.warn_of_loss(status, members, spec, runtime)
    return warned.then(lambda status: dormant.begin(status, observation, runtime))


def _cannot_save(member: Member) -> bool:
    """Return whether the member has lost a rank, for which the others would wait out the grace period in a save."""
    failure = member.current and member.current.failure
    return member.lost or bool(failure and failure.kind in (Kind.LIMIT, Kind.SIGNAL))
