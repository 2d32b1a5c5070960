"""Notices that the step stands still, and finds the rank that holds it up."""

import re
from collections import Counter

from trainyard.api.failure import Failure, Fault, Kind
from trainyard.api.model import timestamp
from trainyard.api.reasons import Reason
from trainyard.api.recovery import Timeouts
from trainyard.controller.faults.of_members import located
from trainyard.controller.members import Member
from trainyard.protocol.reports import MAX_TEXT, Stack

WARNING_SECONDS = 300
TIMEOUT = re.compile("timed out|timeout", re.IGNORECASE)


def stalled_seconds(members: list[Member], timeouts: Timeouts) -> float | None:
    """Return for how long the job has stood still, or None if that is not too long yet."""
    paces = [member.current.pace for member in members if member.current]
    if len(paces) < len(members):
        return None
    stepped = any(pace.has_stepped for pace in paces)
    if not stepped and timeouts.progress_seconds is None:  # many programs report nothing
        return None
    limit = timeouts.progress_seconds or WARNING_SECONDS
    if (not stepped or any(pace.busy for pace in paces)) and not any(pace.frozen for pace in paces):
        limit = max(limit, timeouts.startup_seconds)
    quiet = min(pace.quiet_seconds for pace in paces)
    return quiet if quiet >= limit else None


def inspected(members: list[Member]) -> bool:
    return all(member.completed or (member.current and member.current.stacks is not None) for member in members)


def hang(members: list[Member], now: float) -> Fault:
    """Return the fault of a step that stands still, with a rank to blame if the stacks single one out."""
    stacks = _stacks(members)
    places = {stack.place for stack, _ in stacks}
    if len(places) < 2 and not any(stack.frozen for stack, _ in stacks):
        summary = "The step stopped moving" + "".join(f", and every rank stands at {place}" for place in places)
        failure = Failure(reason=Reason.HANG, message=_listing(stacks) or summary, time=timestamp(now))
        return Fault(kind=Kind.HANG, summary=summary, failure=failure)
    return _blame_odd_one(stacks, "holds up the step", now)


def timed_out(members: list[Member]) -> bool:
    """Return whether some rank gave up waiting for its peers. The others then see only a closed connection."""
    failures = (member.current.failure for member in members if member.current)
    return any(failure and failure.kind == "Communication" and TIMEOUT.search(failure.summary) for failure in failures)


def absentee(members: list[Member], now: float) -> Fault | None:
    """After a collective's timeout, blame a rank that is alive and not in a collective, if there is one."""
    stacks = _stacks(members)
    if all(stack.communicating for stack, _ in stacks):
        return None
    return _blame_odd_one(stacks, "never came to a collective, which timed out", now)


def _stacks(members: list[Member]) -> list[tuple[Stack, Member]]:
    return [(stack, member) for member in members if member.current for stack in member.current.stacks or []]


def _listing(stacks: list[tuple[Stack, Member]]) -> str:
    places = Counter(stack.place for stack, _ in stacks)
    return "\n".join(f"{count} rank{'s' * (count > 1)}: {place}" for place, count in places.most_common(8))[:MAX_TEXT]


def _blame_odd_one(stacks: list[tuple[Stack, Member]], charge: str, now: float) -> Fault:
    """Blame a frozen rank, or else the one at the rarest place. A rank in a collective is waiting for another."""
    places = Counter(stack.place for stack, _ in stacks)
    odd, member = min(stacks, key=lambda item: (not item[0].frozen, item[0].communicating, places[item[0].place]))
    summary = f"{charge}: it " + ("is stopped by a signal" if odd.frozen else f"stands at {odd.place}")
    failure = Failure(reason=Reason.HANG, message=_listing(stacks), rank=odd.rank)
    return located(Fault(kind=Kind.HANG, summary=summary, failure=failure), member, now)
