"""Chooses which of the things that went wrong in an attempt is the cause.

A symptom often arrives before its cause, so faults are ordered by kind. Time only breaks ties.
"""

import signal
from collections.abc import Iterator

from trainyard.api.failure import Fault, Kind
from trainyard.api.model import epoch
from trainyard.api.reasons import Reason
from trainyard.controller.faults import image_hints
from trainyard.controller.faults.of_members import located, trouble_of
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.pods.pod_faults import pod_fault

ORDER = {kind: place for place, kind in enumerate(Kind)}
VAGUENESS: dict[str, int] = {Reason.RAY_NODE_DIED: -1, Reason.POD_DELETED: 1, Reason.TERMINATED: 1}
"""Among faults of one kind, the one whose reason is least vague is the cause."""
SIGNAL_CODES = {number.name: 128 + number for number in signal.Signals}
TERMINATED = pod_fault(Kind.SIGNAL, Reason.TERMINATED, "was sent SIGTERM", graceful=True)
MAX_HARDWARE_FAULTS = 5
"""How many hardware faults count as disruptions until the next checkpoint. A program can print any error's text."""


def cause(
    members: list[Member], observation: Observation, known: Fault | None = None, joining: bool = False
) -> Fault | None:
    """Return the fault among these members that best explains the others, or None if nothing is wrong.

    `known` is the cause that an earlier pass chose. It wins among equals, since its evidence may be gone by now.
    A replacement that has not joined the attempt cannot have ended it, and is passed over unless `joining` is set.
    """
    found = [
        (_judged(fault, observation), at, member)
        for member in members
        if (member.holds_files or not member.completed) and (joining or member.current or not member.joining)
        for fault, at in _faults(member, observation)
    ]
    if not found:
        return known
    fault, _, member = min(found, key=lambda item: (_weight(item[0]), item[1]))
    if known and _weight(known) <= _weight(fault):
        return known
    own = member.current and member.current.failure
    of_program = bool(own and own.summary == fault.summary)
    return located(image_hints.added(fault, observation.job.spec), member, observation.now, of_program)


def _judged(fault: Fault, observation: Observation) -> Fault:
    """Return the fault as the job's policies see it: as a disruption if hardware failed, or as fatal by exit code."""
    failure, group = fault.failure, observation.job.status.group
    excusable = not fault.fatal and group and group.streak.hardware < MAX_HARDWARE_FAULTS
    if failure.reason == Reason.HARDWARE_FAULT and excusable:
        return fault.but(kind=Kind.DISRUPTION)
    code = failure.exit_code or SIGNAL_CODES.get(failure.signal or "")
    own = fault.kind not in (Kind.DISRUPTION, Kind.COMMUNICATION)
    return fault.but(fatal=True) if own and code in (observation.job.spec.restart.fatal_exit_codes or []) else fault


def _weight(fault: Fault) -> tuple[int, bool, int]:
    return ORDER[fault.kind], not fault.fatal, VAGUENESS.get(fault.failure.reason, 0)


def _faults(member: Member, observation: Observation) -> Iterator[tuple[Fault, float]]:
    """Yield all that is wrong with one member, each fault with its time."""
    terminating = member.report and member.report.terminating
    trouble = trouble_of(member, observation)
    if terminating:
        yield TERMINATED, observation.now
    # An agent that was told to leave exits with a code of its own, which is no news.
    if trouble and not (terminating and ORDER[trouble.kind] >= ORDER[Kind.SIGNAL]):
        yield trouble, epoch(trouble.failure.time) if trouble.failure.time else observation.now
    if member.current and (reported := member.current.failure):
        fault = reported.as_fault()
        yield fault.but(kind=Kind.DISRUPTION) if reported.reason in member.role.disruptions else fault, reported.at
