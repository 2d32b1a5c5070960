"""Sets a status's phase, reason and message, and the fields that follow from them."""

from trainyard.api.model import timestamp
from trainyard.api.status import Condition, Nodes, Phase, Status
from trainyard.controller.plan import Decision, Event

WAITED_FOR = (Phase.RUNNING, Phase.SUSPENDED, Phase.SUCCEEDED, Phase.FAILED)
MAX_MESSAGE = 1024


def say(status: Status, phase: Phase, reason: str, message: str) -> Status:
    return status.but(phase=phase, reason=reason, message=message[:MAX_MESSAGE])


def count(status: Status, ready: int, desired: int, training: int = 0, spare: int | None = None) -> Status:
    summary = f"{ready}/{desired}"
    return status.but(nodes=Nodes(ready=ready, desired=desired, training=training, spare=spare, summary=summary))


def at_rest(status: Status) -> Status:
    """Return the status without an estimate of the time left, since nothing trains."""
    return status.but(progress=status.progress and status.progress.but(eta=None, eta_seconds=None))


def finish(status: Status, phase: Phase, reason: str, message: str, now: float) -> Decision:
    status = say(at_rest(status), phase, reason, message).but(completion_time=timestamp(now))
    if status.nodes:
        status = count(status, 0, status.nodes.desired)
    return Decision(status, (Event(reason, status.message, warning=phase == Phase.FAILED),))


def with_conditions(status: Status, now: float) -> Status:
    """Return the status with a condition for each phase that `kubectl wait` can wait for."""
    before = {condition.type: condition for condition in status.conditions}
    conditions = []
    for phase in WAITED_FOR:
        condition = Condition(
            type=phase.value,
            status="True" if status.phase == phase else "False",
            reason=status.reason,
            message=status.message if status.phase == phase else "",
            last_transition_time=timestamp(now),
        )
        old = before.get(phase)
        conditions.append(old if old and old.status == condition.status else condition)
    return status.but(conditions=conditions)
