"""Makes the part of an order that is for a member's uploader."""

import json

from trainyard.api import names
from trainyard.api.group import MemberRecord, Round, Stage
from trainyard.api.job import Job
from trainyard.api.model import Json, timestamp
from trainyard.protocol.orders import StoreOrder

RECORDERS = 2
"""How many members write the job's record, since the first one's node may be the reason why the job has ended."""
MAX_SPEC_BYTES = 128 * 1024
"""An agent refuses a longer order than 256 KiB."""
WHILE_RUNNING = {"progress", "time", "checkpoint", "artifacts", "nodes", "not_kept"}
"""Fields that change too often to be recorded while the ranks run."""


def store_order(job: Job) -> StoreOrder | None:
    """Return the order that the members share. It carries the job's record, since the operator never stores."""
    status, group = job.status, job.status.group
    if not (status.store and group):
        return None
    current = group.round or Round()
    return StoreOrder(
        keeps_files=group.round is not None,
        stored=status.artifacts.number if status.artifacts else 0,
        asked=current.number if current.asked_at else 0,
        final=current.final,
        agreed=current.number if current.agreed else 0,
        closed=status.finished or current.closed_at is not None,
        record=_record(job, running=group.stage == Stage.RUNNING and not status.finished),
    )


def for_member(order: StoreOrder, member: MemberRecord, pod: str, ranks_move: bool) -> StoreOrder:
    """Return one member's order. A member without a rank restores the artifacts, and has no say in new ones."""
    if member.rank is None:
        node = -1 if ranks_move else None
        return order.but(member=member.id, pod=pod, node=node, record=None, asked=0, final=False, agreed=0)
    record = order.record if member.rank < RECORDERS else None
    return order.but(member=member.id, pod=pod, node=member.rank if ranks_move else None, record=record)


def _record(job: Job, running: bool) -> Json:
    spec = job.own_spec.as_written() if job.spec.template else job.spec.to_json()  # a default would hide the template's
    for field in sorted(spec, key=lambda field: len(json.dumps(spec[field])), reverse=True):
        if len(json.dumps(spec)) > MAX_SPEC_BYTES:
            del spec[field]
    left_out = {"group", "conditions", "kube_ray_pods"} | (WHILE_RUNNING if running else set())
    metadata = {"name": job.name, "namespace": job.namespace, "uid": job.uid, "labels": dict(job.labels)}
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": metadata | {"creationTimestamp": timestamp(job.created), "generation": job.generation},
        "spec": spec,
        "status": job.status.model_dump(mode="json", exclude=left_out, exclude_none=True),
    }
