"""Keeps the pods of a job that has failed for good, for restart.holdSeconds, so that its user can look inside."""

from trainyard.api.model import timestamp
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.faults import requested_stops
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event


def before_failure(status: Status, verdict: Status, members: list[Member], observation: Observation) -> Decision | None:
    """Put off a verdict of failure. Return None once the time is up, or if there is nothing to hold."""
    job, now, group = observation.job, observation.now, group_of(status)
    held_at = group.held_at or now
    until = held_at + (job.spec.restart.hold_seconds or 0)
    if verdict.phase != Phase.FAILED or now >= until or requested_stops.request(status, observation):
        return None
    if not any(member.present and member.report for member in members):
        return None
    rank = verdict.last_failure and verdict.last_failure.rank
    shell = f"trainyard shell {job.name}{f' --rank {rank}' if rank else ''} {observation.where}"
    message = f"The job has failed, and keeps its pods until {timestamp(until)}. Enter one: {shell}. {verdict.message}"
    held = phases.say(phases.at_rest(status), status.phase, Reason.HOLDING, message)
    held = with_group(held.but(last_failure=verdict.last_failure), held_at=held_at)
    events = () if group.held_at else (Event(Reason.HOLDING, held.message, warning=True),)
    return Decision(held, events, wake_at=(until,))
