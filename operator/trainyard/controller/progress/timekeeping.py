"""Accounts for a job's time. The phase changes only with a write, so booking the time at each write is exact."""

from trainyard.api.group import Clock, Stage
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status, Time
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member


def booked(status: Status, now: float) -> Status:
    """Return the status with the time since the last write booked to what the job was doing then."""
    group = group_of(status)
    if group.stage == Stage.DORMANT:
        return with_group(status, clock=group.clock.but(at=now))
    if status.phase == Phase.PENDING:
        account = "queued"
    else:
        account = "training" if (status.phase, group.stage) == (Phase.RUNNING, Stage.RUNNING) else "recovering"
    accounts, passed = [account, "held"] if status.reason == Reason.QUEUED else [account], max(0, now - group.clock.at)
    totals = {name: getattr(group.clock, name) + passed for name in accounts}
    return with_group(status, clock=group.clock.but(at=now, **totals))


def active_seconds(status: Status) -> float:
    clock = group_of(status).clock
    return clock.queued - clock.held + clock.training + clock.recovering


def with_first_step(status: Status, members: list[Member]) -> Status:
    """Move a restart's time until its first step from training to recovering."""
    clock = group_of(status).clock
    seconds = [m.current.pace.first_step_seconds for m in members if m.current and m.current.pace.first_step_seconds]
    if clock.stepped or status.attempt == 1 or not seconds:
        return status
    moved = min(*seconds, clock.training)
    clock = clock.but(training=clock.training - moved, recovering=clock.recovering + moved, stepped=True)
    return with_group(status, clock=clock)


def with_waste(status: Status, members: list[Member], attempt_seconds: float) -> Status:
    """Book as wasted the time that a stopped attempt spent after its last checkpoint."""
    clock = group_of(status).clock
    timed = next((m.current for m in members if m.current and m.current.pace.seconds_per_step is not None), None)
    if timed and timed.progress:
        steps = max(0, (timed.progress.step or 0) - ((status.checkpoint and status.checkpoint.step) or 0))
        waste = steps * (timed.pace.seconds_per_step or 0) + timed.pace.quiet_seconds
    else:
        waste = 0 if status.checkpoint and status.checkpoint.uri != group_of(status).resume_from else attempt_seconds
    return with_group(status, clock=clock.but(wasted=min(clock.training, clock.wasted + min(waste, attempt_seconds))))


def shown(clock: Clock) -> Time:
    spent = clock.training + clock.recovering
    return Time(
        queued_seconds=round(clock.queued),
        training_seconds=round(clock.training),
        recovering_seconds=round(clock.recovering),
        goodput_percent=round(100 * max(0, clock.training - clock.wasted) / spent, 1) if spent else None,
    )
