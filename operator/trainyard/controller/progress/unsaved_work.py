"""Warns that a restart would cost a job all its work, or just has, and gives the advice that fits the job."""

from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.controller import warnings
from trainyard.controller.group import group_of
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.controller.runtime import Runtime

STEPPING_SECONDS = 30
"""How long an attempt that reports steps runs before the warning."""
SILENT_SECONDS = 120
"""How long an attempt that reports no steps runs before the warning."""
LITTLE_LEFT_SECONDS = 60


def warn_early(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Warn of a job that has run for a while, and shows no sign that it will save a checkpoint."""
    spec, saves, steps = observation.job.spec, _saves(members), status.steps_done
    if status.saved or saves is None or spec.artifacts:
        return Decision(status)
    if spec.checkpoint and (saves or spec.trainer or not runtime.runs_ranks):
        return Decision(status)
    may_save_unseen = not (steps or spec.checkpoint) and (spec.volumes or spec.s3 or spec.hdfs or spec.pod_template)
    if may_save_unseen or is_nearly_done(status):
        return Decision(status)
    due = group_of(status).since + (STEPPING_SECONDS if steps else SILENT_SECONDS)
    if observation.now < due:
        return Decision(status, wake_at=(due,))
    message = f"No checkpoint has been reported, so a restart may lose all work. {_advice(spec, members, runtime)}"
    return warnings.warn(status, {Reason.PROGRESS_AT_RISK: message})


def is_nearly_done(status: Status) -> bool:
    eta = status.progress.eta_seconds if status.progress else None
    return eta is not None and eta < LITTLE_LEFT_SECONDS


def warn_of_loss(status: Status, members: list[Member], spec: Spec, runtime: Runtime) -> Decision:
    setback = group_of(status).clock.setback
    kept = status.saved or (setback and setback.kept) or (spec.artifacts and status.artifacts)
    if kept or spec.interactive or not status.steps_done:
        return Decision(status)
    message = f"No checkpoint has been reported, so the {status.steps_done} steps done so far are lost."
    return warnings.warn(status, {Reason.PROGRESS_LOST: f"{message} {_advice(spec, members, runtime)}"})


def _saves(members: list[Member]) -> bool | None:
    """Return whether the program uses the checkpoint package, or None if no agent says."""
    said = [member.current.saves for member in members if member.current and member.current.saves is not None]
    return any(said) if said else None


def _advice(spec: Spec, members: list[Member], runtime: Runtime) -> str:
    saves, how = spec.trainer or _saves(members), runtime.how_to_save
    if spec.artifacts and not saves:
        return "No set of artifacts had been stored yet: have the program write its checkpoints sooner."
    if not spec.checkpoint:
        return "Set checkpoint.uri." if saves else f"Set checkpoint.uri, and have the program save there with {how}"
    if saves:
        return "The first checkpoint was not due yet: lower checkpoint.everySeconds or checkpoint.everySteps."
    return f"checkpoint.uri only names a place: the program must save there with {how}"
