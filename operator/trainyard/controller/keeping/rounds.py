"""Has the nodes agree that their files form a whole set of artifacts, and records the set once it is written.

The operator asks when every node has uploaded its files and one has news. Each node looks again and answers. If all
say yes, the first member writes the set. A set counts only once the status names it, which fences earlier attempts.
"""

from trainyard.api.artifacts import Artifacts
from trainyard.api.group import Round, Streak
from trainyard.api.model import timestamp
from trainyard.api.reasons import Reason
from trainyard.api.status import Status, StoredSet
from trainyard.controller import warnings
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.protocol.reports import StoreReport, WrittenSet

MIN_ANSWER_SECONDS = 2


def absorb(status: Status, members: list[Member], observation: Observation) -> Decision:
    """Take into the status a set that has been written, and what the uploaders cannot store."""
    if not status.store:
        return Decision(status)
    reports = {member.name: member.report.store for member in members if member.report and member.report.store}
    current = group_of(status).round
    if not current and (observation.job.spec.artifacts or any(report.keeps_files for report in reports.values())):
        status = with_group(status, round=Round())
    for written in (report.written for report in reports.values()):
        if current and current.agreed and written and written.number == current.number:
            status = _recorded(status, current, written, observation.now)
    problems: dict[str, str] = {}
    for pod, report in reports.items():
        if report.artifacts_problem:
            problems.setdefault(Reason.ARTIFACTS_NOT_KEPT, f"Artifacts of {pod}: {report.artifacts_problem}.")
        if report.history_problem:
            problems.setdefault(Reason.HISTORY_NOT_KEPT, f"History of {pod}: {report.history_problem}.")
    return warnings.warn(status.but(not_kept=" ".join(problems.values()) or None), problems)


def while_running(status: Status, members: list[Member], observation: Observation) -> Decision:
    """Begin a round if a set is due, or end the round that is under way."""
    current, now = group_of(status).round, observation.now
    if not current or current.agreed:
        return Decision(status)
    reports, stored = reports_of(status, members), status.artifacts.number if status.artifacts else 0
    if current.asked_at is None:
        if not (all(report.ready_after == stored for report in reports) and any(report.news for report in reports)):
            return Decision(status)
        current = Round(number=current.number + 1, asked_at=now)
    # A node's yes covers the quiet time before it. All those times overlap only if the answers come close together.
    due = (current.asked_at or now) + max(MIN_ANSWER_SECONDS, options_of(observation).quiet)
    answers = [report.quiet for report in reports if report.answered == current.number]
    if now >= due or not all(answers):
        return Decision(with_group(status, round=Round(number=current.number)), wake_at=(now + 1,))
    return Decision(with_group(status, round=current.but(agreed=len(answers) == len(reports))), wake_at=(due,))


def ask_finally(status: Status, members: list[Member], now: float) -> Status:
    """Take the next step of the attempt's last round, which follows the end of its processes."""
    current = group_of(status).round
    if not current or current.agreed or current.closed_at:
        return status
    if not current.final:
        return with_group(status, round=Round(number=current.number + 1, asked_at=now, final=True))
    reports = reports_of(status, members)
    if any(report.answered != current.number for report in reports):
        return status
    whole = all(report.quiet for report in reports) or all(report.clean for report in reports)
    return with_group(status, round=current.but(agreed=True)) if whole else closed(status, now)


def closed(status: Status, now: float) -> Status:
    """Return the status in which the attempt stores no further set."""
    current = group_of(status).round
    if not current or current.closed_at:
        return status
    return with_group(status, round=Round(number=current.number, closed_at=now))


def reports_of(status: Status, members: list[Member]) -> list[StoreReport]:
    """Return the report of each member that has a say. One that is not about this attempt is given as an empty one."""
    voters = (member for member in members if not member.role.expendable or (member.present and not member.joining))
    reports = (member.report and member.report.store for member in voters)
    return [report if report and report.attempt == status.attempt else StoreReport() for report in reports]


def options_of(observation: Observation) -> Artifacts:
    return observation.job.spec.artifacts or Artifacts()


def _recorded(status: Status, current: Round, written: WrittenSet, now: float) -> Status:
    stored = StoredSet(number=written.number, files=written.files, bytes=written.bytes, time=timestamp(now))
    after = Round(number=current.number, final=current.final, closed_at=now if current.final else None)
    status = with_group(status.but(artifacts=stored), round=after)
    advanced = not written.only_growth and not status.saved and status.steps_done > group_of(status).streak.step
    return with_group(status, streak=Streak(step=status.steps_done)) if advanced else status
