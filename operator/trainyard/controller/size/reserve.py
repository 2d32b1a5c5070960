"""Looks after the members that have no rank: spares, and the pods that an elastic job keeps pending to grow into."""

import itertools

from trainyard.api import roles
from trainyard.api.failure import Kind
from trainyard.api.status import Status
from trainyard.controller.faults.of_members import trouble_of
from trainyard.controller.group import free_ids, is_admitted_whole, records_of, size_of, with_group, with_size
from trainyard.controller.members import Member, unranked
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import limits, ranking

RETRY_SECONDS = 30
"""The pause before another try at a pod that was refused, or that failed before it had a rank."""


def follow_spec(status: Status, members: list[Member], observation: Observation) -> Status:
    """Return the status with as many members as the spec asks for. A member with a rank is never dropped."""
    spec, records, sizing = observation.job.spec, records_of(status), size_of(status)
    missing = roles.group_size(status.ray_cluster, spec) - len(records)
    if not missing or observation.job.spec_error or is_admitted_whole(status, spec):
        return status
    if missing > 0:
        free = itertools.islice(free_ids(status), missing)
        new = [roles.first_member(status.ray_cluster, number, sizing.next_serial).but(rank=None) for number in free]
        return with_group(status, members=sorted(records + new, key=lambda record: record.id))
    if sizing.target:  # the ranks of the next attempt are not given out yet
        return status
    surplus = ranking.by_worth(unranked(members), status)[missing:]
    dropped = {member.record.id for member in surplus}
    status = with_size(status, next_serial=max([sizing.next_serial, *(m.record.serial + 1 for m in surplus)]))
    return with_group(status, members=[record for record in records if record.id not in dropped])


def renew(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Name new pods for the members without a rank whose pods are of no use. Nothing is counted for those."""
    now, limit = observation.now, observation.job.spec.timeouts.startup_seconds
    lost, pause = [], False
    for member in unranked(members):
        if not (pod := member.pod):
            continue
        trouble = trouble_of(member, observation)
        late = not member.report and now > max(pod.scheduled_at or now, observation.listening_since) + limit
        if trouble or late:
            lost.append(member)
            taken = trouble and trouble.kind == Kind.DISRUPTION and (pod.deleting or pod.started_at is not None)
            pause = pause or not taken
    if lost:
        status = runtime.replace(status, lost)
    if pause:
        status = with_size(status, retry_at=now + RETRY_SECONDS)
    elif not lost and all(member.pod for member in members):
        status = with_size(status, retry_at=None, refusal=None)
    return Decision(status, wake_at=(size_of(status).retry_at or 0,))


def with_refusal(status: Status, members: list[Member], observation: Observation) -> Status | None:
    """Return the status of a job that does without a refused pod for now, or None if it cannot."""
    if not observation.refusal:
        return None
    pods = sum(bool(member.pod) for member in members if member.role.counts)
    head_exists = all(member.pod for member in members if not member.role.counts)
    if not (head_exists and pods >= limits.to_start(status, observation.job.spec)[0]):
        return None
    return with_size(status, retry_at=observation.now + RETRY_SECONDS, refusal=observation.refusal.message[:512])


def with_imports(status: Status, members: list[Member]) -> Status:
    """Return the status with the modules that the training pods keep warm, so that the others can import them too."""
    told = (member.report.imports for member in members if member.report and member.current)
    imports = max(filter(None, told), key=len, default=None)
    return (
        with_size(status, imports=imports) if imports and len(imports) > len(size_of(status).imports or "") else status
    )
