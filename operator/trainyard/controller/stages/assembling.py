"""The first stage of an attempt, which lasts until every member has a pod whose agent is ready."""

from trainyard.api.failure import Kind
from trainyard.api.group import Stage
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.consistency import releases
from trainyard.controller.faults import blame, requested_stops
from trainyard.controller.faults.of_members import trouble_of
from trainyard.controller.group import group_of
from trainyard.controller.keeping import optional_store
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.runtime import Runtime
from trainyard.controller.scheduling import absent_pods, partial_groups, queueing
from trainyard.controller.stages import dormant, stopping


def assemble(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    now, present = observation.now, [member for member in members if member.pod]
    # An entrypoint waits for no order, so its attempt begins with the first pod.
    begun = any(member.pod and member.pod.started_at is not None for member in members if not member.has_agent)
    if request := requested_stops.request(status, observation):
        if begun:
            return stopping.begin(status, request, now)
        if request.fatal:
            return phases.finish(status, Phase.FAILED, request.failure.reason, request.summary, now)
        return dormant.begin(status, observation, runtime)
    if refusal := observation.refusal:
        without_store = optional_store.given_up(status, refusal, members, observation, runtime)
        return without_store or absent_pods.refused(status, members, refusal, now, runtime)

    if regrouped := queueing.regrouped(status, observation, runtime):
        return Decision(regrouped)
    taken = [m for m in present if (trouble := trouble_of(m, observation)) and trouble.kind == Kind.DISRUPTION]
    if taken and not begun:  # nothing has started, so nothing is restarted or counted
        return absent_pods.renew(status, taken, observation, runtime)
    if fault := blame.cause(list(filter(_can_be_blamed, present)), observation):
        return stopping.begin(status, fault, now)

    if outdated := releases.outdated(members, observation.job.spec, runtime):
        pods = f"{len(outdated)} pod{'s' * (len(outdated) > 1)}"
        message = f"Replacing {pods} of another release, whose ranks could not work with those of the newest pod."
        return Decision(runtime.replace(status, outdated), (Event(Reason.PODS_OUTDATED, message),))

    return (
        queueing.warn_if_ignored(runtime.follow_head(status, members), members, observation, runtime)
        .then(lambda status: partial_groups.watch(status, members, observation, runtime))
        .then(lambda status: _start_when_ready(status, members, observation, runtime))
    )


def _can_be_blamed(member: Member) -> bool:
    """Return False for an agent that is merely leaving. It will soon be gone, and its pod will then say why."""
    return not member.has_agent or bool((member.pod and member.pod.ended) or (member.report and member.report.broken))


def _start_when_ready(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    now, group, checkpoint = observation.now, group_of(status), status.saved
    absent = [member for member in members if not member.ready]
    if absent or now < (group.retry_at or 0):
        return absent_pods.await_ready(status, absent, observation, runtime)
    address = next((member.report.address for member in members if member.report and member.record.rank == 0), None)
    probed = observation.settings.probe_seconds and len(members) > 1
    known = {member.record.id: member.report.address for member in members if member.report and probed}
    addresses = [known.get(member_id, "") for member_id in range(max(known, default=-1) + 1)]
    group = group.entering(Stage.RUNNING, now).but(addresses=addresses)
    return Decision(status.but(group=group.but(address=address, resume_from=checkpoint.uri if checkpoint else None)))
