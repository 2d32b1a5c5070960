"""Turns the agents' reports into the status's progress, checkpoint and output."""

from collections.abc import Iterable

from trainyard.api.group import Streak
from trainyard.api.model import timestamp
from trainyard.api.reasons import Reason
from trainyard.api.status import IN_MEMORY, Progress, Resumed, SavedCheckpoint, Status
from trainyard.api.text import duration
from trainyard.controller import warnings
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.plan import Decision, Event
from trainyard.controller.runtime import Runtime
from trainyard.protocol.reports import Report, ReportedCheckpoint, ReportedProgress


def absorb(status: Status, members: list[Member], now: float, runtime: Runtime) -> Decision:
    """Take the progress, checkpoints, output and warnings of this attempt's reports into the status."""
    reports = [member.current for member in members if member.current]
    if parts := [report.progress for report in reports if report.progress]:
        leading = runtime.merged_progress(status, parts) or _leading(parts)
        progress = _shown(leading)
        if not status.progress or progress != status.progress.but(update_time=None):
            status = status.but(progress=progress.but(update_time=timestamp(now)))
            status = runtime.with_progress_time(status, leading.at)
    if output := next((report.output for report in reports if report.output), None):
        status = status.but(output=output)
    resumed = _absorb_checkpoints(status, reports)
    status = resumed.status if any(part.step is not None for part in parts) else _caught_up(resumed.status, now)
    raised = {reason: text for report in reports for reason, text in report.warnings.items()}
    return warnings.warn(status, raised).after(resumed.events)


def _leading(parts: list[ReportedProgress]) -> ReportedProgress:
    """Return the progress of the lowest rank that still runs. Once all have exited, the furthest one counts."""
    return min(parts, key=lambda part: (part.step is None, part.exited, -(part.step or 0) * part.exited))


def _caught_up(status: Status, now: float) -> Status:
    """Return the status with its step raised to that of the checkpoint that the attempt resumed.

    An agent may die with its last report unsent, and an attempt that resumes at the last step reports no step.
    """
    shown, step = status.progress, status.resumed_from and status.resumed_from.step
    if not (shown and step and shown.step is not None and shown.step < step <= (shown.total_steps or step)):
        return status
    known = ReportedProgress(step=step, total_steps=shown.total_steps, metrics=shown.metrics or {})
    return status.but(progress=_shown(known).but(update_time=timestamp(now)))


def _absorb_checkpoints(status: Status, reports: list[Report]) -> Decision:
    events: tuple[Event, ...] = ()
    shown = status.checkpoint or SavedCheckpoint(uri="")
    # Ranks may resume again within an attempt. The reports of those that did not are older, so the latest step wins.
    if found := max((report.resumed for report in reports if report.resumed), key=_step_of, default=None):
        resumed = Resumed(uri=found.uri, step=found.step, job=found.job)
        shown = shown.but(resumed_from="Memory" if found.uri == IN_MEMORY else "Storage")
        if resumed != status.resumed_from:
            status, events = status.but(resumed_from=resumed), (Event(Reason.RESUMED, _going_on(resumed)),)
    stored = [found] if found and found.uri != IN_MEMORY else []
    if saved := [report.checkpoint for report in reports if report.checkpoint] or stored:
        newest = max(saved, key=_step_of)
        shown = shown.but(uri=newest.uri, step=newest.step)
        if newest.step and newest.step > group_of(status).streak.step:
            status = with_group(status, streak=Streak(step=newest.step))
    if (step := snapshot_step(reports)) > group_of(status).streak.step:
        status = with_group(status, streak=Streak(step=step, snapshot_in=status.attempt))
    return Decision(status.but(checkpoint=shown) if found or saved else status, events)


def snapshot_step(reports: Iterable[Report]) -> int:
    """Return the step of the newest snapshot that is whole, or 0."""
    return max((report.snapshot.step or 0 for report in reports if report.snapshot), default=0)


def _going_on(resumed: Resumed) -> str:
    if resumed.uri == IN_MEMORY:
        return f"Going on from the snapshot of step {resumed.step} in memory"
    return f"Going on from {resumed.uri}" + (f", which the job {resumed.job} wrote" if resumed.job else "")


def _step_of(checkpoint: ReportedCheckpoint) -> int:
    return checkpoint.step or 0


def _shown(reported: ReportedProgress) -> Progress:
    step, total = reported.step, reported.total_steps
    percent = min(100, 100 * step // total) if step is not None and total else None
    summary = f"{step}/{total} ({percent}%)" if percent is not None else None if step is None else str(step)
    rate = reported.samples_per_second
    return Progress(
        step=step,
        total_steps=total,
        percent=percent,
        eta_seconds=reported.eta_seconds,
        samples_per_second=None if rate is None else round(rate, 0 if rate >= 100 else 3),
        metrics=reported.metrics or None,
        summary=summary,
        eta=None if reported.eta_seconds is None else duration(reported.eta_seconds),
    )
