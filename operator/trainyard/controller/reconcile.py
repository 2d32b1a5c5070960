"""One pass over one job: the stage decides the new status, and the job's children follow from that status."""

from dataclasses import replace

from trainyard.api import member_lists, roles
from trainyard.api.group import Clock, Group, Stage
from trainyard.api.model import timestamp
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.controller import calls, children, phases
from trainyard.controller.consistency import same_code
from trainyard.controller.faults import requested_stops
from trainyard.controller.group import group_of, with_group
from trainyard.controller.keeping import rounds
from trainyard.controller.members import Member, ranked, unranked
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event, Plan
from trainyard.controller.progress import attempts, reported, timekeeping
from trainyard.controller.runtime import Runtime
from trainyard.controller.runtime_choice import runtime_of
from trainyard.controller.size import arranging
from trainyard.controller.stages import assembling, dormant, running, stopping

STAGES = {
    Stage.DORMANT: dormant.rest,
    Stage.ASSEMBLING: assembling.assemble,
    Stage.RUNNING: running.run,
    Stage.STOPPING: stopping.stop,
}


def reconcile(observation: Observation) -> Plan:
    job, now = observation.job, observation.now
    if job.later_version and not job.deleting:
        message = (
            f"A later release of Trainyard wrote this job's status (status.group.version is {job.later_version}), so "
            "this operator leaves the job and its pods alone. Upgrade the operator, and the job goes on."
        )
        return Plan(job.status, events=(Event(Reason.OPERATOR_TOO_OLD, message, warning=True),))
    if job.deleting:
        actions, wake = children.after_deletion(list(observation.pods.values()), now)
        return Plan(job.status, actions, wake_at=wake)

    runtime = runtime_of(job)
    decision = Decision(job.status) if job.status.finished else _decide(observation, runtime)
    status = decision.status
    wake_at = decision.wake_at + children.wake_times(status, observation)
    return Plan(
        status=status,
        actions=children.actions_for(status, observation, runtime),
        events=decision.events,
        wake_at=min((time for time in wake_at if now < time < float("inf")), default=None),
        needs_fresh_pods=decision.needs_fresh_pods,
        ask_about=decision.ask_about,
        can_wait=_only_progress_differs(job.status, status, runtime),
    )


def _decide(observation: Observation, runtime: Runtime) -> Decision:
    job, now = observation.job, observation.now
    status = job.status
    if not status.group:
        group = Group(stage=Stage.DORMANT, since=now, serials=[], clock=Clock(at=now))
        status = status.but(start_time=timestamp(now), group=group)
    booked = timekeeping.booked(status, now)

    # One stage may lead straight into the next, and then both cost one write.
    decision = Decision(booked)
    for _ in STAGES:
        before = decision
        decision = _advance(before.status, observation, runtime).after(before.events)
        if decision.status.finished or group_of(decision.status).stage == group_of(before.status).stage:
            break

    status = phases.with_conditions(decision.status, now).but(observed_generation=job.generation)
    if job.status.group and status == booked:  # the passing of time alone is worth no write
        return replace(decision, status=job.status)
    group = group_of(status)
    status = status.but(time=timekeeping.shown(group.clock), warnings=group.warned or None)
    return replace(decision, status=member_lists.with_lists(status))


def _advance(status: Status, observation: Observation, runtime: Runtime) -> Decision:
    """Take in the members' reports, and then let the current stage decide."""
    adopted = runtime.adopt(status, observation)
    arranged, observation = arranging.before_stage(adopted.status, observation, runtime)
    status, stage = arranged.status, group_of(status).stage
    everyone = runtime.members(status, observation)
    members, status = ranked(everyone), _counted(calls.follow(status, everyone), everyone, observation.job.spec)
    if (held := same_code.hold(status, everyone, observation)).status.finished:
        return held
    timed = timekeeping.with_lost_steps(timekeeping.with_first_step(held.status, members), members)
    absorbed = reported.absorb(timed, members, observation.now, runtime)
    absorbed = absorbed.then(lambda status: rounds.absorb(status, members, observation))
    if group_of(absorbed.status).round != group_of(status).round:
        members = ranked(runtime.members(absorbed.status, observation))
    decision = absorbed.then(lambda status: STAGES[stage](status, members, observation, runtime))
    decision = replace(decision, status=attempts.followed(status, decision.status, members, observation.now))
    sized = arranging.after_stage(status, decision.status, everyone, observation, runtime)
    decision = replace(decision, status=sized.status, events=adopted.events + decision.events + sized.events)
    silences = tuple(member.silence.lost_at for member in everyone if member.silence.lost_at)
    deadline = () if stage == Stage.DORMANT else (requested_stops.deadline(status, observation),)
    return replace(decision, wake_at=decision.wake_at + arranged.wake_at + silences + deadline)


def _counted(status: Status, members: list[Member], spec: Spec) -> Status:
    stage, nodes = group_of(status).stage, [member for member in ranked(members) if member.role.counts]
    spare = sum(member.available for member in unranked(members))
    return phases.count(
        status,
        ready=sum(_counts_as_ready(member, stage) for member in nodes),
        desired=max(roles.nodes_wanted(status.ray_cluster, spec), len(nodes) if spec.autoscales else 0),
        training=len(nodes) if stage == Stage.RUNNING else 0,
        spare=spare if group_of(status).size else None,
    )


def _counts_as_ready(member: Member, stage: Stage) -> bool:
    """Return whether status.nodes shows the member as ready. A new leader assumes so of those that were training."""
    return member.ready or (stage == Stage.RUNNING and member.usable and not (member.report or member.joining))


def _only_progress_differs(old: Status, new: Status, runtime: Runtime) -> bool:
    if not old.group:
        return False
    new = with_group(new, clock=old.group.clock, streak=old.group.streak)
    new = new.but(progress=old.progress, checkpoint=old.checkpoint, time=old.time, attempts=old.attempts)
    return runtime.with_progress_time(new, None) == runtime.with_progress_time(old, None)
