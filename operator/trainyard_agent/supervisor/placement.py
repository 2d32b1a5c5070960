"""This pod's node rank and the number of nodes, and the pod's variables that follow from the two."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

OF_NODE_RANK = ("NODE_RANK", "PET_NODE_RANK", "RANK")
OF_NODES = ("NNODES", "PET_NNODES", "WORLD_SIZE")


class Placement(NamedTuple):
    node_rank: int
    nodes: int

    @classmethod
    def of_pod(cls, environment: Mapping[str, str]) -> Placement:
        """Return the placement that the pod was made for. It stands in until an order gives one."""
        node_ranks, sizes = _numbers(environment, OF_NODE_RANK[:2]), _numbers(environment, OF_NODES[:2])
        return cls([*node_ranks, 0][0], [*sizes, 1][0])

    def variables(self, processes: int) -> dict[str, str]:
        """Return the variables that the operator gives a pod which is made for this placement."""
        values = {**dict.fromkeys(OF_NODE_RANK, self.node_rank), **dict.fromkeys(OF_NODES, self.nodes)}
        values["WORLD_SIZE"] *= processes
        return {name: str(value) for name, value in values.items()}


def overridden(environment: Mapping[str, str], first_ordered: Placement, processes: int) -> frozenset[str]:
    """Return the names of those placement variables that the job's `env` has given a value of its own.

    The agent cannot see the spec. But the operator states each number in three variables, so the user's is the one that
    disagrees: with the first order if any of the three agrees with that, and otherwise with the other two.
    """
    sizes = _numbers(environment, OF_NODES[:2]) + [n // processes for n in _numbers(environment, OF_NODES[2:])]
    made_for = Placement(
        _original(_numbers(environment, OF_NODE_RANK), first_ordered.node_rank), _original(sizes, first_ordered.nodes)
    )
    ours = made_for.variables(processes)
    return frozenset(name for name, value in ours.items() if environment.get(name, value) != value)


def _original(stated: list[int], ordered: int) -> int:
    return ordered if ordered in stated else max(stated, key=stated.count, default=ordered)


def _numbers(environment: Mapping[str, str], names: tuple[str, ...]) -> list[int]:
    return [int(environment[name]) for name in names if re.fullmatch("[0-9]{1,9}", environment.get(name, ""))]
