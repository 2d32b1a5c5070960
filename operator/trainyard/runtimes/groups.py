"""The kinds of worker that a job has: its main workers, and those of ray.groups."""

from dataclasses import dataclass

from trainyard.api.ray import MAIN_GROUP, WorkerGroup
from trainyard.api.spec import Spec
from trainyard.runtimes.sizing import Size, group_spec, size_of
from trainyard.settings import Settings


@dataclass(frozen=True, slots=True)
class Workers:
    name: str
    least: int
    """How many of these workers the program can count on."""
    most: int
    """How many an autoscaler may raise that to."""
    size: Size
    group: WorkerGroup | None = None
    """The entry of ray.groups, or None for the main workers."""


def workers_of(spec: Spec, settings: Settings) -> list[Workers]:
    """Return every kind of worker, the main one first."""
    found = [Workers(MAIN_GROUP, spec.least_nodes, spec.least_nodes, size_of(spec, settings))]
    for group in spec.groups:
        try:
            size = size_of(group_spec(spec, group), settings)
        except ValueError as error:
            raise ValueError(f"in the group {group.name}, {error}") from None
        found.append(Workers(group.name, group.nodes, group.max_nodes or group.nodes, size, group))
    return found
