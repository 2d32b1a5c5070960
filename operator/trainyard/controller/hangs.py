"""Noticing that the step stands still, and finding the rank that holds it up."""

from collections import Counter

from trainyard.api.failure import Failure, Fault, Kind
from trainyard.api.model import timestamp
from trainyard.api.recovery import Timeouts
from trainyard.controller.members import Member, located
from trainyard.controller.messages import MAX_TEXT

WARNING_SECONDS = 300


def stalled_seconds(members: list[Member], timeouts: Timeouts) -> float | None:
    """For how long the job has stood still, if that is too long."""
    paces = [member.current.pace for member in members if member.current]
    if len(paces) < len(members):
        return None
    stepped = any(pace.first_step_seconds is not None for pace in paces)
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
    stacks = [(stack, member) for member in members if member.current for stack in member.current.stacks or []]
    places = Counter(stack.place for stack, _ in stacks)
    lines = (f"{count} rank{'s' * (count > 1)}: {place}" for place, count in places.most_common(8))
    message = "\n".join(lines)[:MAX_TEXT]
    if len(places) < 2 and not any(stack.frozen for stack, _ in stacks):
        summary = "The step stopped moving" + "".join(f", and every rank stands at {place}" for place in places)
        failure = Failure(reason="Hang", message=message or summary, time=timestamp(now))
        return Fault(kind=Kind.HANG, summary=summary, failure=failure)
    # Those in a collective are waiting for someone else.
    odd, member = min(stacks, key=lambda item: (not item[0].frozen, item[0].communicating, places[item[0].place]))
    summary = "holds up the step: it " + ("is stopped by a signal" if odd.frozen else f"stands at {odd.place}")
    failure = Failure(reason="Hang", message=message, rank=odd.rank)
    return located(Fault(kind=Kind.HANG, summary=summary, failure=failure), member, now)
