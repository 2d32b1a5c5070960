"""Resizes a job whose workers join and leave while its driver runs on, as on Ray."""

from trainyard.api.status import Status
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.runtime import Runtime
from trainyard.controller.size import limits, ranking


def follow(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Status:
    """Rank the workers that have joined, up to `nodes`. A lost one is awaited only if the job cannot do without it."""
    sizes = limits.usable(status, observation.job.spec)
    least, most = sizes[0], sizes[-1]
    workers = [member for member in members if member.role.counts]
    joined = [m for m in workers if (m.ready and m.current) or (m.record.rank is not None and not m.joining)]
    joined.sort(key=lambda member: (member.record.rank is None, member.record.id))
    awaited = [member for member in workers if member.joining and member not in joined]
    chosen = joined + awaited[: max(0, least - len(joined))]
    status = ranking.with_ranks(status, chosen[:most], members, runtime)
    removed = any(member.record.rank is not None for member in chosen[most:])
    return runtime.workers_removed(status, observation.now) if removed else status
