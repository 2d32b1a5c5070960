"""The training loop that the PyTorch trainers share."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Protocol

import torch

from trainyard_agent import JobError, busy, report
from trainyard_checkpoint.checkpointer import Checkpointer
from trainyard_checkpoint.errors import NON_FINITE
from trainyard_checkpoint.state import Part
from trainyard_checkpoint.storage import Location
from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.order import Batch, Position, Schedule
from trainyard_trainers.loop.window import Window


class Workload(Protocol):
    """A model with its data and its optimizer. Every rank calls every method but `record`."""

    model: torch.nn.Module

    def state(self) -> Mapping[str, Part]:
        """Return the parts of a checkpoint, sharded or not. The loop adds the data's position and the random state."""

    def fingerprint(self) -> Mapping[str, Any]:
        """Return what another job must have in common with this one to resume from its checkpoints."""

    def step(self, batch: Batch) -> tuple[torch.Tensor, int]:
        """Take one optimizer step. Return this rank's summed loss, and the number of terms in that sum.

        After a resume, the first batch may lie anywhere in an epoch. The others follow it without a gap.
        """

    def evaluate(self) -> dict[str, float]:
        """Return the metrics over all ranks' rows. They must include evalLoss."""

    def record(self, step: int, metrics: Mapping[str, float]) -> None:
        """Log the loss or an evaluation, if this workload keeps a log. Only rank 0 calls this."""
        return

    def save(self, epoch: int, step: int) -> Location | None:
        """Write the model file if one is due, and return its location.

        Raise a JobError only after all communication is over, or the other ranks would wait for ever.
        """


def train(workload: Workload, schedule: Schedule, group: Group, reduce_every: int = 10) -> None:
    """Train from the last checkpoint to the schedule's end. Evaluate and save when they are due, and at the end."""
    window, position = Window(group), {**Position()._asdict(), "rows": schedule.rows}
    checkpoints = Checkpointer(
        {**workload.state(), "position": position},
        fingerprint=workload.fingerprint(),
        require_finite=True,
        before_save=lambda step: _check_finite("the loss", window.loss(), step),
    )
    checkpoints.restore()
    reached = Position(position["step"], position["samples"])
    earlier = dataclasses.replace(schedule, rows=position["rows"])
    start = schedule.carried_over(reached, earlier.rows)
    last_step = schedule.last_step(start)
    _warn_of_changes(schedule, earlier, reached, group)
    if group.leads:
        report(step=start.step, total_steps=last_step)
    if earlier.pauses_at(reached):  # a checkpoint comes before its step's model file, which may never have been written
        _pause(workload, earlier, group, checkpoints, reached)
    position.update(start._asdict(), rows=schedule.rows)
    window.restart()

    for batch in schedule.batches(start):
        window.add(batch, *workload.step(batch))
        position.update(batch.after._asdict())
        step = batch.after.step
        pauses, displays = schedule.pauses_at(batch.after), schedule.due_at(batch.after).display
        if group.leads:
            report(step=step)

        if pauses or displays or step == start.step + 1 or step % reduce_every == 0:
            loss, speed = window.reduce()
            _check_finite("the loss", loss, step)
            if group.leads:
                report(loss=loss, samples_per_second=speed)
                workload.record(step, {"loss": loss, "samplesPerSecond": speed})
            if (not schedule.intervals and window.due_for_log()) or displays:
                group.say(f"step {step}/{last_step}: loss {loss:.4f}, {speed:,.0f} samples/s")

        checkpoints.step(step)
        if pauses:
            _pause(workload, schedule, group, checkpoints, batch.after)
            window.restart()
    checkpoints.close()


def _warn_of_changes(schedule: Schedule, earlier: Schedule, reached: Position, group: Group) -> None:
    """Warn if the run is shorter than the checkpoint's, or if its number of rows differs.

    `earlier` is this run's schedule with the checkpoint's number of rows.
    """
    if earlier.ends_before(reached):
        where = f"step {reached.step}, in epoch {earlier.epoch_of(reached)}"
        message = f"the checkpoint is at {where}, beyond this job's end, so the model is that of the longer run"
        group.warn("CheckpointBeyondEnd", f"{message}. For a shorter run, use another checkpoint.uri")
    if earlier.rows != schedule.rows:
        message = f"the data has {schedule.rows:,} rows, but had {earlier.rows:,} at the checkpoint"
        if earlier.last_step(reached) > reached.step:
            outcome = f"Epoch {reached.samples // earlier.rows + 1} begins from the first row of the new data"
        else:
            outcome = "No steps are left. To train on the new data, raise epochs or maxSteps"
        group.warn("DataChanged", f"{message}. {outcome}")


def _pause(workload: Workload, schedule: Schedule, group: Group, checkpoints: Checkpointer, position: Position) -> None:
    step, epoch, due = position.step, schedule.epoch_of(position), schedule.due_at(position)
    final = step == schedule.last_step(position)
    with busy():
        if due.save:
            _check_weights(workload, group, step)
        if final:
            checkpoints.save(step)  # first, so that a failed evaluation loses no training
        metrics = _evaluate(workload, group, step) if due.evaluation else {}
        saved = _save(workload, group, checkpoints, epoch, step) if due.save else None
    if group.leads:
        report(step, output=saved.uri if saved and final else None, **metrics)
    shown = ", ".join(f"{name} {value:{'d' if isinstance(value, int) else '.6g'}}" for name, value in metrics.items())
    when = f"step {step}" if schedule.intervals else f"epoch {epoch}"
    group.say(f"{when}: {'; '.join(filter(None, [shown, f'saved {saved}' if saved else '']))}")


def _evaluate(workload: Workload, group: Group, step: int) -> dict[str, float]:
    with torch.no_grad():
        workload.model.eval()
        metrics = workload.evaluate()
        workload.model.train()
    _check_finite("the evaluation loss", metrics["evalLoss"], step)
    if group.leads:
        workload.record(step, metrics)
    return metrics


def _check_weights(workload: Workload, group: Group, step: int) -> None:
    """Refuse to save weights that are not finite.

    A step's loss is computed before its update, so a finite loss does not prove that the weights are finite.
    """
    with torch.no_grad():
        [weights] = group.sum(sum(float(weight.sum()) for weight in workload.model.parameters()))
    _check_finite("the sum of the weights", weights, step)


def _save(workload: Workload, group: Group, checkpoints: Checkpointer, epoch: int, step: int) -> Location | None:
    with group.together():
        checkpoints.check_owner()  # or a displaced attempt would overwrite its successor's model
    with group.together():
        return workload.save(epoch, step)


def _check_finite(what: str, value: float, step: int) -> None:
    """Raise NonFiniteLoss for NaN or infinity. The value is summed over the ranks, so all of them raise together."""
    if not math.isfinite(value):
        message = f"{what} is {value} at step {step}, so the model was not saved. Lower learningRate, or check the data"
        raise JobError(NON_FINITE, message)
