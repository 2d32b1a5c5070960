"""Keeps a member for each worker of a group that KubeRay's autoscaler sizes.

A worker gets a rank once it has joined, so the job never waits for one that the autoscaler has merely asked for. The
job waits only for as many as the group's `nodes`. A ranked worker's loss is counted, unless Ray had drained it.
"""

import itertools

from trainyard.api import roles
from trainyard.api.failure import Kind
from trainyard.api.group import MemberRecord, Stage
from trainyard.api.ray import RayCluster, WorkerGroup
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller import warnings
from trainyard.controller.faults.of_members import trouble_of
from trainyard.controller.group import free_ids, group_of, records_of, with_group
from trainyard.controller.members import Member, unranked
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.ray import kuberay
from trainyard.controller.ray.record import ray_of, with_ray
from trainyard.controller.runtime import Runtime


def follow(status: Status, observation: Observation, runtime: Runtime) -> Decision:
    groups = [group for group in observation.job.spec.groups if group.max_nodes]
    if not (groups and kuberay.wanted_cluster(status, observation)) or group_of(status).stage == Stage.STOPPING:
        return Decision(status)
    decision = Decision(_with_new_members(status, groups, observation))
    members = runtime.members(decision.status, observation)
    for group in groups:
        own = [member for member in members if member.record.group == group.name]
        decision = _arranged(decision.status, group, own, observation).after(decision.events)
    return decision.then(lambda status: _warn_of_waiting(status, members))


def _warn_of_waiting(status: Status, members: list[Member]) -> Decision:
    for member in unranked(members):
        if member.pod and (obstacle := member.pod.obstacle):
            message = f"The autoscaler's pod {member.name} waits: {obstacle.message}"
            return warnings.warn(status, {Reason.SCALE_UP_WAITING: message})
    return Decision(status)


def _with_new_members(status: Status, groups: list[WorkerGroup], observation: Observation) -> Status:
    """Return the status with a member, as yet without a rank, for each pod that no member needs."""
    free, ids = kuberay.free_pods(status, observation), free_ids(status)
    new = [_record(next(ids), group).but(pod=pod, rank=None) for group in groups for pod in free.get(group.name, [])]
    return _with_records(status, records_of(status) + new) if new else status


def _arranged(status: Status, group: WorkerGroup, members: list[Member], observation: Observation) -> Decision:
    """Rank the group's workers that have joined, and as many more as it lacks. Forget those whose pods have gone."""
    running, cluster = group_of(status).stage == Stage.RUNNING, kuberay.wanted_cluster(status, observation)
    records, waiting, dismissed, events = [], [], [], []
    for member in members:
        record, pod, trouble = member.record, member.pod, trouble_of(member, observation)
        takes_part = record.rank is not None and not record.joining
        if _is_removed(member):
            # Deleting the pod before the autoscaler has lowered the group's replicas would bring a new one.
            records += [record.but(rank=None, joining=False)] if pod and not pod.deleting else []
            events += [_event(Reason.SCALED_DOWN, group, f"removed its idle worker {member.name}")] * takes_part
        elif takes_part and running:
            records.append(record)
        elif not pod or pod.ray_cluster != cluster or (trouble and trouble.kind == Kind.DISRUPTION):
            dismissed += [pod.name] if pod else []
        elif trouble or (member.ready and (member.current or not running)):  # the stage counts the trouble
            records.append(record.but(rank=record.id, joining=running and bool(trouble)))
            joins = record.rank is None and not trouble
            events += [_event(Reason.SCALED_UP, group, f"added the worker {member.name}")] * joins
        else:
            waiting.append(record)
    lacking = max(0, group.nodes - sum(record.rank is not None for record in records))
    waiting.sort(key=lambda record: (not observation.pods[record.pod or ""].node, record.rank is None))
    records += [record.but(rank=record.id, joining=running) for record in waiting[:lacking]]
    records += [record.but(rank=None, joining=False) for record in waiting[lacking:]]
    status = _with_records(status, [record for record in records_of(status) if record.group != group.name] + records)
    vacant = itertools.islice(free_ids(status), max(0, lacking - len(waiting)))
    status = _with_records(status, records_of(status) + [_record(at, group).but(joining=running) for at in vacant])
    return Decision(with_ray(status, dismissed=ray_of(status).dismissed + dismissed), tuple(events))


def _is_removed(member: Member) -> bool:
    """Return whether the autoscaler has removed the worker. A pod that went without any report counts as removed."""
    if member.report:
        return bool(member.report.broken and member.report.broken.reason == Reason.SCALED_DOWN)
    return bool(member.name and not member.pod)


def _record(member_id: int, group: WorkerGroup) -> MemberRecord:
    return roles.first_member(RayCluster.KUBERAY, member_id).but(group=group.name)


def _with_records(status: Status, records: list[MemberRecord]) -> Status:
    """Return the status with these members. Nobody probes the address of one that is gone, whose id may be reused."""
    ranked = {record.id for record in records if record.rank is not None}
    addresses = [address if member_id in ranked else "" for member_id, address in enumerate(group_of(status).addresses)]
    return with_group(status, members=sorted(records, key=lambda record: record.id), addresses=addresses)


def _event(reason: Reason, group: WorkerGroup, change: str) -> Event:
    return Event(reason, f"In the group {group.name}, the autoscaler has {change}.")
