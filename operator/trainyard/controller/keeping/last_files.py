"""Holds back the end of an attempt until its pods' files are in the store."""

from trainyard.api.group import Stage
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.group import group_of, records_of
from trainyard.controller.keeping import rounds
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.protocol.reports import StoreReport

RESTART_SECONDS = 30
"""How long a restart waits for the unfinished files of the pods that it replaces."""


def within_reach(status: Status, members: list[Member]) -> bool:
    """Return whether the attempt's final set is stored, or still can be. Without one, the job cannot succeed."""
    current = group_of(status).round
    if not current or current.closed_at:
        return not current or current.final
    return all(member.present for member in members if not member.role.expendable)


def before_success(status: Status, members: list[Member], observation: Observation) -> Decision | None:
    """Wait for the final set of a program that has succeeded. Return None once it is stored."""
    status, now = rounds.ask_finally(status, members, observation.now), observation.now
    if not (current := group_of(status).round) or (current.closed_at and current.final):
        return None
    message = "The program has finished, and its last files are being stored."
    if not any(report.artifacts_problem for report in _all_reports(members)):
        return Decision(phases.say(status, status.phase, Reason.STORING_ARTIFACTS, message), wake_at=(now + 1,))
    seconds = rounds.options_of(observation).wait
    if now >= (due := (current.asked_at or now) + seconds):
        message = f"The program succeeded, but its last files could not be stored in {seconds} s. {status.not_kept}"
        return phases.finish(status, Phase.FAILED, Reason.ARTIFACTS_NOT_STORED, message, now)
    return Decision(_say_why_waiting(status, "The program has finished", seconds), wake_at=(due,))


def before_verdict(status: Status, members: list[Member], now: float, until: float) -> Decision | None:
    """Wait for a set that all nodes have agreed on, and after a graceful stop for the files that the ranks saved."""
    group = group_of(status)
    if not group.round or now >= until or not within_reach(status, members):
        return None
    if group.fault and group.fault.graceful and group.address:
        status = rounds.ask_finally(status, members, now)
    current = group_of(status).round
    pending = current and (current.agreed or (current.final and not current.closed_at))
    return Decision(status, wake_at=(until,)) if pending else None


def before_losing_pods(
    status: Status, verdict: Status, members: list[Member], observation: Observation
) -> Decision | None:
    """Wait while the pods that the verdict would end keep their newer files apart. Return None once they have."""
    current, now = group_of(status).round, observation.now
    serials = {record.id: record.serial for record in records_of(verdict)}
    leaving = [m for m in members if m.present and (verdict.finished or serials[m.record.id] != m.record.serial)]
    if not current or all(r.settled == r.attempt for r in _all_reports(leaving)):
        return None
    if verdict.finished:
        seconds = rounds.options_of(observation).wait
        if any(report.artifacts_problem for report in _all_reports(leaving)):
            status = _say_why_waiting(status, f"The job has failed ({verdict.reason})", seconds)
    elif group_of(verdict).stage == Stage.DORMANT:
        seconds = observation.job.spec.timeouts.grace_seconds
    else:
        seconds = RESTART_SECONDS
    due = (current.closed_at or now) + seconds
    return Decision(rounds.closed(status, now), wake_at=(due,)) if now < due else None


def _say_why_waiting(status: Status, outcome: str, seconds: int) -> Status:
    advice = f"The pods wait {seconds} s, so that you can mend the store or copy the files out with kubectl cp."
    message = f"{outcome}, but its last files are not stored. {advice} {status.not_kept}"
    return phases.say(status, status.phase, Reason.STORING_ARTIFACTS, message)


def _all_reports(members: list[Member]) -> list[StoreReport]:
    return [member.report.store for member in members if member.report and member.report.store]
