"""Accounts for a job's time. The phase changes only with a write, so booking the time at each write is exact."""

from trainyard.api.group import Clock, Setback, Stage
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status, Time
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.progress.reported import snapshot_step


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
    if account == "training" and (nodes := status.nodes) and nodes.training and nodes.training < nodes.desired:
        totals["short"] = group.clock.short + passed * (1 - nodes.training / nodes.desired)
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


def with_waste(status: Status, members: list[Member], attempt_seconds: float, keeps_memory: bool) -> Status:
    """Book as wasted the time that a stopped attempt spent after the state that the next one should go on from."""
    clock, saved = group_of(status).clock, status.saved
    in_memory = snapshot_step(m.current for m in members if m.current and m.usable) if keeps_memory else 0
    kept = max(in_memory, (saved and saved.step) or 0)
    timed = next((m.current for m in members if m.current and m.current.pace.seconds_per_step is not None), None)
    pace = (timed and timed.pace.seconds_per_step) or 0
    if timed and timed.progress:
        waste = max(0, (timed.progress.step or 0) - kept) * pace + timed.pace.quiet_seconds
    else:
        waste = 0 if in_memory or (saved and saved.uri != group_of(status).resume_from) else attempt_seconds
    steps = [m.current.progress.step or 0 for m in members if m.current and m.current.progress]
    if reached := max([*steps, in_memory, _last_known_step(status) if not steps else 0]):
        clock = clock.but(setback=Setback(reached=reached, kept=kept, seconds_per_step=pace))
    return with_group(status, clock=_wasting(clock, min(waste, attempt_seconds)))


def with_lost_steps(status: Status, members: list[Member]) -> Status:
    """Book the steps that are done again, once the new attempt shows where it has begun."""
    group = group_of(status)
    if not (setback := group.clock.setback) or not group.address:
        return status
    reports = [member.current for member in members if member.current]
    resumed = [report.resumed.step for report in reports if report.resumed and report.resumed.step is not None]
    begun = [r.progress.first_step - 1 for r in reports if r.progress and r.progress.first_step]
    if (start := max(resumed) if resumed else min(begun, default=None)) is None:
        return status
    clock = _wasting(group.clock, (min(setback.kept, setback.reached) - start) * setback.seconds_per_step)
    return with_group(
        status, clock=clock.but(setback=None, lost_steps=clock.lost_steps + max(0, setback.reached - start))
    )


def _last_known_step(status: Status) -> int:
    """Return the status's step if it is this attempt's. The pod that reported it may be gone."""
    stepped = status.attempts and status.attempts[-1].number == status.attempt and status.attempts[-1].first_step
    return status.steps_done if stepped else 0


def _wasting(clock: Clock, seconds: float) -> Clock:
    return clock.but(wasted=max(0, min(clock.training, clock.wasted + seconds)))


def shown(clock: Clock) -> Time:
    spent = clock.training + clock.recovering
    kept = max(0, clock.training - clock.wasted - clock.short)
    return Time(
        queued_seconds=round(clock.queued),
        training_seconds=round(clock.training),
        recovering_seconds=round(clock.recovering),
        goodput_percent=round(100 * kept / spent, 1) if spent else None,
        lost_steps=clock.lost_steps,
    )
