"""The numbers of nodes that a job may train on."""

from trainyard.api.spec import Spec
from trainyard.api.status import Phase, Status
from trainyard.controller.group import is_admitted_whole, size_of


def usable(status: Status, spec: Spec) -> list[int]:
    """Return the sizes that suit the program, from the least to the greatest.

    If the program's batch cannot be shared among any of the spec's sizes, all of those count, and the program warns.
    """
    if not spec.elastic:
        return [spec.nodes]
    allowed = list(range(spec.elastic.min_nodes, spec.nodes + 1, spec.elastic.multiple_of or 1)) or [spec.nodes]
    return [nodes for nodes in allowed if not (size_of(status).shares or 0) % nodes] or allowed


def to_start(status: Status, spec: Spec) -> list[int]:
    """Return the sizes at which the next attempt may start."""
    sizes = usable(status, spec)
    if is_admitted_whole(status, spec) and status.phase == Phase.PENDING:
        return sizes[-1:]
    if target := size_of(status).target:  # the state has been handed to so many nodes, whatever the spec says by now
        return [*(nodes for nodes in sizes if nodes < target), target]
    return sizes


def fitting(sizes: list[int], nodes: int) -> int:
    """Return the greatest of the sizes that so many nodes allow, or the least if they allow none."""
    return max((size for size in sizes if size <= nodes), default=sizes[0])
