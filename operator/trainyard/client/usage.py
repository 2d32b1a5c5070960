"""What each rank of a job uses: now, from its agents, or earlier, from its history."""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel


class RankUsage(BaseModel):
    """One measurement of one rank."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, allow_inf_nan=False, defer_build=True)

    time: float
    """In seconds since 1970."""
    pod: str
    rank: int | None
    """None for a whole pod, as on Ray."""
    cores: float
    resident_bytes: int
    waiting_percent: int | None = None
    """The share of the time in which the rank waited for other ranks."""
    gpu_percent: int | None = None
    gpu_memory_bytes: int | None = None
    gpu_total_bytes: int | None = None


def in_record(record: object, pod: str) -> Iterator[RankUsage]:
    """Yield the measurements in an agent's answer or in a record of the history. Damaged ones are passed over."""
    match record:
        case {"time": time, "ranks": list(ranks)}:
            for rank in ranks:
                try:
                    yield RankUsage.model_validate(rank | {"time": time, "pod": pod})
                except (ValidationError, TypeError):
                    continue
