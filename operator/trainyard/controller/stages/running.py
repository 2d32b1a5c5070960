"""The second stage of an attempt, in which the ranks run until all succeed or something goes wrong."""

from collections.abc import Callable

from trainyard.api.failure import Fault, Kind
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller import calls, phases, warnings
from trainyard.controller.faults import blame, hangs, requested_stops
from trainyard.controller.group import group_of, with_group
from trainyard.controller.keeping import last_files, rounds
from trainyard.controller.members import Member, all_completed
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.progress import stragglers, unsaved_work
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import resizes
from trainyard.controller.stages import stopping

BETTER_CAUSE_SECONDS = 2.0
"""How long a communication error waits for the fault that caused it."""
INSPECTION_SECONDS = 5.0
"""How long the agents have to report their ranks' stacks."""


def run(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    now = observation.now
    if all_completed(members) and last_files.within_reach(status, members):
        return (
            last_files.before_success(status, members, observation)
            or runtime.await_last_reports(status, members, observation)
            or stopping.complete(status, observation, runtime)
        )

    essential = [m for m in members if not m.role.expendable or (m.current and m.current.failure)]
    if blame.cause(essential, observation) and (fault := blame.cause(members, observation)):
        return _stop_for(fault, status, members, observation, runtime)
    if replaced := runtime.replace_lost(status, members, observation):
        return replaced
    if (request := requested_stops.request(status, observation)) and now >= runtime.earliest_stop(status, members):
        return stopping.begin(status, request, now)
    if planned := resizes.request(status) or calls.restart_request(members):
        return stopping.begin(status, planned, now)
    if awaited := runtime.await_replacements(status, members, observation):
        return awaited
    asked = rounds.while_running(runtime.replacements_joined(status, now), members, observation)
    warned = asked.then(lambda status: _warn_of_silence(status, members))
    warned = warned.then(lambda status: stragglers.follow(status, members))
    return warned.then(lambda status: _train(status, members, observation, runtime))


def _warn_of_silence(status: Status, members: list[Member]) -> Decision:
    if not (silent := next((member for member in members if member.silence.excused), None)):
        return Decision(status)
    message = f"The pod {silent.name} does not report, but answers the other pods, so training goes on."
    return warnings.warn(status, {Reason.AGENT_SILENT: message})


def _stop_for(
    fault: Fault, status: Status, members: list[Member], observation: Observation, runtime: Runtime
) -> Decision:
    """Stop the attempt, unless a better cause may still show. The stop would destroy the evidence for that cause."""
    now = observation.now
    suspected_at = group_of(status).suspected_at or now
    patience = BETTER_CAUSE_SECONDS if fault.kind == Kind.COMMUNICATION else runtime.patience(fault, members)
    if patience and now < suspected_at + patience:
        return Decision(with_group(status, suspected_at=suspected_at), wake_at=(suspected_at + patience,))
    if fault.kind == Kind.COMMUNICATION and runtime.runs_ranks and hangs.timed_out(members):
        return _inspect(status, members, observation, lambda: hangs.absentee(members, now) or fault)
    return stopping.begin(status, fault, now)


def _train(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Watch for a hang, and set the phase to Running once every member has started."""
    spec = observation.job.spec
    if not group_of(status).hung_at and (paused := _at_breakpoint(status, members, observation)):
        return paused
    waits_for_calls = spec.interactive and not calls.running(members)
    stalled = None if waits_for_calls else hangs.stalled_seconds(members, spec.timeouts)
    if group_of(status).hung_at or (stalled and spec.timeouts.progress_seconds):
        return _inspect(status, members, observation, lambda: hangs.hang(members, observation.now))
    if stalled:
        message = "The step has stopped moving. Set timeouts.progressSeconds to have such a job restarted."
        return warnings.warn(phases.say(status, Phase.RUNNING, Reason.STALLED, message), {Reason.STALLED: message})

    if not all(member.current or not member.has_agent for member in members):
        return Decision(status)
    where = runtime.location(spec, sum(member.role.counts for member in members))
    if any(member.current and member.current.pending for member in members):
        return Decision(
            phases.say(status, status.phase, Reason.SUBMITTING, f"Waiting for {where} to start the driver.")
        )
    message = f"Attempt {status.attempt} is running on {where}."
    started = (Event(Reason.STARTED, message),) if status.phase != Phase.RUNNING else ()
    if spec.interactive:
        return Decision(phases.say(status, Phase.RUNNING, *calls.describe(status, members, spec, where)), started)
    training = Decision(phases.say(status, Phase.RUNNING, Reason.TRAINING, message), started)
    return training.then(lambda status: unsaved_work.warn_early(status, members, observation, runtime))


def _at_breakpoint(status: Status, members: list[Member], observation: Observation) -> Decision | None:
    """Say where ranks wait for a debugger, if any do. Their peers stand still too, and that is no hang."""
    waiting = [found for member in members if member.current for found in member.current.breakpoints]
    if not waiting or not all(member.current or member.joining for member in members):
        return None
    first, others = min(waiting, key=lambda found: found.rank), len(waiting) - 1
    more = f", and {others} more rank{'s wait' if others > 1 else ' waits'}" if others else ""
    attach = f"trainyard debug {observation.job.name} {observation.where}"
    message = f"Rank {first.rank} waits at a breakpoint at {first.place}{more}. Attach: {attach}"
    paused = phases.say(phases.at_rest(status), Phase.RUNNING, Reason.AT_BREAKPOINT, message)
    return warnings.warn(paused, {Reason.AT_BREAKPOINT: paused.message})


def _inspect(status: Status, members: list[Member], observation: Observation, verdict: Callable[[], Fault]) -> Decision:
    """Collect every rank's stack, and then stop for the verdict. Killing a rank first would move its peers."""
    hung_at = group_of(status).hung_at or observation.now
    due = max(hung_at, observation.listening_since) + INSPECTION_SECONDS
    if observation.now < due and not hangs.inspected(members):
        return Decision(with_group(status, hung_at=hung_at), wake_at=(due,))
    return stopping.begin(status, verdict(), observation.now)
