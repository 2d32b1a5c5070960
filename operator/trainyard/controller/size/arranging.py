"""The part of a pass that an elastic job, or one with spares, has before and after its stage."""

from dataclasses import replace

from trainyard.api.group import Stage
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller import phases, warnings
from trainyard.controller.group import group_of, records_of, size_of, with_size
from trainyard.controller.members import Member, ranked
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import ranking, reserve, resizes, workers

BATCH_CHANGES = (
    "The global batch will change with the number of nodes, unless the program itself sees to that. Use "
    "trainyard_checkpoint.Batches, checkpoint.automatic, or a built-in trainer's globalBatchSize."
)


def before_stage(status: Status, observation: Observation, runtime: Runtime) -> tuple[Decision, Observation]:
    """Bring the members in line with the spec. Also return the observation, less a refusal that is dealt with."""
    stage = group_of(status).stage
    if not group_of(status).size or stage == Stage.DORMANT:
        return Decision(status), observation

    records, seen = records_of(status), runtime.members(status, observation)

    def members(status: Status) -> list[Member]:
        return seen if records_of(status) == records else runtime.members(status, observation)

    if without_pod := reserve.with_refusal(status, seen, observation):
        status, observation = without_pod, replace(observation, refusal=None)
    status = _with_shares(reserve.with_imports(status, seen), seen)
    decision = resizes.settle(status, seen, observation.now)
    if stage == Stage.STOPPING:
        return decision, observation
    decision = decision.then(lambda status: reserve.renew(status, seen, observation, runtime))
    decision = decision.then(lambda status: Decision(reserve.follow_spec(status, members(status), observation)))
    if stage == Stage.ASSEMBLING:
        decision = decision.then(lambda status: ranking.assign(status, members(status), observation, runtime))
    elif runtime.runs_ranks:
        decision = decision.then(lambda status: resizes.plan(status, members(status), observation))
    else:
        decision = decision.then(lambda status: Decision(workers.follow(status, members(status), observation, runtime)))
    return decision, observation


def after_stage(
    before: Status, status: Status, members: list[Member], observation: Observation, runtime: Runtime
) -> Decision:
    """Take note of a loss or a new size, and say in the status what keeps the job from its full size."""
    spec, stage = observation.job.spec, group_of(status).stage
    if not group_of(status).size or status.finished:
        return Decision(status)
    if status.disruptions > before.disruptions:
        status = resizes.after_loss(status, observation.now)
    if stage in (Stage.RUNNING, Stage.DORMANT):
        gathering = size_of(status).gathering_since if stage == group_of(before).stage else None
        status = with_size(status, target=None, gathering_since=gathering)
    decision = ranking.note_size(status, sum(member.role.counts for member in ranked(members)))
    if status.reason != Reason.TRAINING or not spec.elastic:
        return decision
    status = decision.status
    if why := resizes.why_not_larger(status, members, spec):
        status = phases.say(
            status, status.phase, status.reason, f"{status.message.partition('. ')[0].rstrip('.')}. {why}"
        )
    stepped = [m.current for m in members if m.current and m.current.pace.has_stepped]
    changes = runtime.runs_ranks and stepped and all(report.batch_shares is None for report in stepped)
    return warnings.warn(status, {Reason.BATCH_CHANGES: BATCH_CHANGES} if changes else {}).after(decision.events)


def _with_shares(status: Status, members: list[Member]) -> Status:
    told = (member.current.batch_shares for member in members if member.current)
    shares = next((shares for shares in told if shares is not None), None)
    return status if shares is None else with_size(status, shares=shares or None)
