"""Makes each member's order. Orders follow from the stored status alone, so every replica gives the same ones."""

from typing import Literal

from trainyard.api.failure import Kind
from trainyard.api.group import MemberRecord, Stage
from trainyard.api.job import Job
from trainyard.controller.group import FIXED_SIZE, group_of, rank_count, records_of, size_of
from trainyard.controller.keeping import store_orders
from trainyard.controller.liveness import peers_by_id
from trainyard.controller.members import member_names
from trainyard.controller.runtime_choice import runtime_of
from trainyard.controller.stages import stopping
from trainyard.protocol.orders import Order
from trainyard.runtimes.pytorch import master_port


def orders_for(job: Job) -> dict[str, Order]:
    """Return each member's own order, by the name of its pod.

    The order to wait has the member's rank too, so that its agent can import the program's modules under that rank.
    """
    order, names, records = shared_order(job), member_names(job, job.status), records_of(job.status)
    runs_ranks, sizing = runtime_of(job).runs_ranks, size_of(job.status)
    placed = order.action in ("wait", "run") and runs_ranks
    peers = peers_by_id(job.status.group.addresses if job.status.group and not job.status.finished else [])
    moves = sizing is not FIXED_SIZE and runs_ranks
    if not (placed or order.store or peers or moves):
        return dict.fromkeys(names, order)
    nodes = rank_count(job.status) if placed else None
    orders = {}
    for name, record in zip(names, records, strict=True):
        store = order.store and store_orders.for_member(order.store, record, name, moves)
        if record.rank is None and runs_ranks and order.action != "exit":
            own = Order(action="wait", attempt=order.attempt, frugal=order.frugal, store=store)
        else:
            node_rank = record.rank if placed else None
            own = order.but(node_rank=node_rank, nodes=nodes, store=store, peers=peers.get(record.id))
        orders[name] = own.but(imports=sizing.imports, handover=_handover(own, record, job)) if moves else own
    return orders


def _handover(order: Order, record: MemberRecord, job: Job) -> Literal["stays", "leaves"] | None:
    """Return what a planned resize means for the member. A job that is to be suspended next must save to storage."""
    target, fault = size_of(job.status).target, group_of(job.status).fault
    if order.action != "stop" or not (target and fault and fault.kind == Kind.RESIZE) or job.spec.suspend:
        return None
    return "stays" if record.rank is not None and record.rank < target else "leaves"


def shared_order(job: Job) -> Order:
    """Return the part of the order that is the same for all members."""
    status, group = job.status, job.status.group
    if status.finished or not group:
        return Order(action="exit", attempt=status.attempt if status.store else 0, store=store_orders.store_order(job))
    order = Order(
        action="wait", attempt=status.attempt, frugal=group.frugal or None, store=store_orders.store_order(job)
    )
    if group.stage == Stage.STOPPING:
        order = order.but(action="stop", grace_seconds=stopping.grace_seconds(status, job.spec))
    elif group.stage == Stage.RUNNING:
        order = order.but(
            action="run",
            address=group.address,
            port=master_port(status.attempt),
            resume_from=group.resume_from,
            snapshots_since=max(1, group.snapshots_since) if job.spec.keeps_snapshots and not group.frugal else None,
            inspect=group.hung_at is not None,
            closing=True if group.closing else None,
        )
    return runtime_of(job).order(status, order)


def succession(job: Job | None) -> str:
    """Return whether a pod that is no member any more has a successor: none, awaited or present.

    A submitter leaves its remote job running only for a successor.
    """
    if not job or job.deleting or shared_order(job).action != "run":
        return "none"
    return "awaited" if any(record.joining for record in records_of(job.status)) else "present"
