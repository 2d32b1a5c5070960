"""Keeps the list of the last attempts in the status."""

from trainyard.api.group import Stage
from trainyard.api.model import timestamp
from trainyard.api.status import AttemptRecord, Status
from trainyard.controller.group import group_of
from trainyard.controller.members import Member

KEPT = 10
MAX_MESSAGE = 256


def followed(before: Status, after: Status, members: list[Member], now: float) -> Status:
    """Return `after` with what one decision has changed: an attempt has begun, has taken its first step or is over."""
    attempts, stage = list(after.attempts or ()), group_of(after).stage
    if attempts and (last := attempts[-1]).end_time is None:
        reported = [member.current.progress for member in members if member.current and member.current.progress]
        steps = [part.step if part.first_step is None else part.first_step for part in reported]
        if last.first_step is None:
            last = last.but(first_step=min((step for step in steps if step is not None), default=None))
        if after.finished or after.attempt != last.number or stage == Stage.DORMANT:
            last = _ended(last, before, after, now)
        attempts[-1] = last
    elif stage == Stage.RUNNING and group_of(before).stage != Stage.RUNNING:
        nodes = sum(member.role.counts for member in members)
        attempts.append(AttemptRecord(number=after.attempt, nodes=nodes, start_time=timestamp(now)))
    return after.but(attempts=attempts[-KEPT:] or None)


def _ended(attempt: AttemptRecord, before: Status, after: Status, now: float) -> AttemptRecord:
    fault = group_of(before).fault if group_of(after).stage == Stage.DORMANT else None
    reason, message = (fault.failure.reason, fault.summary) if fault else (after.reason, after.message)
    last_step = after.progress.step if after.progress and attempt.first_step is not None else None
    return attempt.but(end_time=timestamp(now), last_step=last_step, reason=reason, message=message[:MAX_MESSAGE])
