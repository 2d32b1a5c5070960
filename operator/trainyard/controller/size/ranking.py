"""Chooses the members that take part in the next attempt, and gives them their ranks."""

from trainyard.api.group import Stage
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller.group import group_of, records_of, size_of, with_group, with_size
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import limits

GATHER_SECONDS = 15
"""How long members that could train wait for those that have a node and are still starting."""


def assign(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    """Rank the members that can train, once there are enough. Until then, rank those that are most likely to."""
    now, sizes = observation.now, limits.to_start(status, observation.job.spec)
    nodes = by_worth([member for member in members if member.role.counts], status)
    available = sum(_is_counted_on(member, status) for member in nodes)
    since = (size_of(status).gathering_since or now) if available >= sizes[0] else None
    # After a fault, the survivors do not wait for a pod that has yet to start.
    goes_on = since is not None and (status.phase == Phase.RESTARTING or now >= since + GATHER_SECONDS)
    size = limits.fitting(sizes, available if goes_on else sum(not is_shut_out(member, status) for member in nodes))
    status = with_ranks(with_size(status, gathering_since=since), nodes[:size], members, runtime)
    return Decision(status, wake_at=(since + GATHER_SECONDS,) if since else ())


def with_ranks(status: Status, chosen: list[Member], members: list[Member], runtime: Runtime) -> Status:
    """Return the status in which just these nodes have ranks. A node keeps its rank if it can, and so its shards."""
    ranks: dict[int, int | None] = {member.record.id: None for member in members if member.role.counts}
    if runtime.runs_ranks:
        kept = {m.record.id: m.record.rank for m in chosen if m.record.rank is not None and m.record.rank < len(chosen)}
        free = iter(sorted(set(range(len(chosen))) - set(kept.values())))
        ranks |= {number: kept[number] if number in kept else next(free) for number in sorted(_ids(chosen))}
    else:
        ranks |= {number: number for number in _ids(chosen)}
    records = [
        record if (rank := ranks.get(record.id, record.rank)) == record.rank else record.but(rank=rank, joining=False)
        for record in records_of(status)
    ]
    return with_group(status, members=records)


def note_size(status: Status, nodes: int) -> Decision:
    """Record the size of a running attempt, and count a resize if the job last trained at another."""
    before = size_of(status).trained
    if group_of(status).stage != Stage.RUNNING or nodes == before:
        return Decision(status)
    status = with_size(status, trained=nodes)
    if not before:
        return Decision(status)
    event = Event(Reason.RESIZED, f"The job has gone from {before} to {nodes} node{'s' * (nodes > 1)}.")
    return Decision(status.but(resizes=(status.resizes or 0) + 1), (event,))


def is_shut_out(member: Member, status: Status) -> bool:
    """Return whether something keeps the member's pod from starting. A queue's gate opens for all pods at once."""
    if not member.pod:
        return size_of(status).refusal is not None
    return bool(member.pod.obstacle) and not member.pod.gated


def by_worth(members: list[Member], status: Status) -> list[Member]:
    """Return the members, first those that are nearest to training, and among equals those with the lowest ranks."""
    return sorted(members, key=lambda member: _order(member, status))


def _order(member: Member, status: Status) -> tuple[object, ...]:
    placed, rank = bool(member.pod and member.pod.node), member.record.rank
    doubts = not _is_counted_on(member, status), is_shut_out(member, status), not placed
    return *doubts, rank is None, rank or 0, member.record.id


def _is_counted_on(member: Member, status: Status) -> bool:
    """Return whether the member is available, or has trained and only not reported to a new leader yet."""
    started_at = member.pod.started_at if member.pod and member.record.rank is not None else None
    incumbent = started_at is not None and started_at + 1 < group_of(status).since  # a pod's times are whole seconds
    return member.available or (incumbent and member.usable and not member.report)


def _ids(members: list[Member]) -> list[int]:
    return [member.record.id for member in members]
