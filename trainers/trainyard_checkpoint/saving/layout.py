"""Deciding, from what every rank holds, what a checkpoint stores once and what it stores for each rank."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from trainyard_checkpoint.format import nodes
from trainyard_checkpoint.format.manifest import own_path

SHARED_OUT_BYTES = 1 << 20
"""A replicated piece of this size or more goes to the least loaded rank. A smaller one goes to the lowest rank."""


class Description(NamedTuple):
    """The state that one rank holds, without the tensors' data. Each rank sends its own to rank 0."""

    trees: dict[str, Any]
    """Each part's tree, by the part's name."""
    tensors: dict[str, dict[str, Any]]
    outline: dict[str, str]
    replicated_parts: list[str]
    buffers: list[str]
    digests: dict[str, str]
    """A hash of each tensor that may differ between ranks. The tensors that are not listed are shared."""
    pieces: list[Any]
    """The path, offsets, sizes and length of each piece of the tensors in `digests`."""


class Layout(NamedTuple):
    """The manifest's trees and tensors, and which rank writes each piece that was compared between ranks."""

    tree: Any
    tensors: dict[str, dict[str, Any]]
    outline: dict[str, str]
    rank_trees: dict[str, dict[str, Any]]
    differing: list[str]
    writes: list[dict[int, str]]
    """For each rank, the numbers of the pieces in its description that it writes, and the paths that they go under."""


def lay_out(ranks: Sequence[Description]) -> Layout:
    """Return the layout. The lowest rank that has a value gives the common one; a rank that differs adds its own."""
    shared = {path for rank in ranks for path in rank.tensors if path not in rank.digests}
    tensors, own = _lay_out_tensors(ranks, shared)
    common, rank_trees = _lay_out_trees(ranks, shared)
    differing = {name for trees in rank_trees.values() for name in trees}
    for rank, paths in zip(ranks, own):
        differing.update(path.partition("/")[0] for path in paths.keys() - rank.buffers)
    offers = [[(paths.get(path, path), *rest) for path, *rest in rank.pieces] for rank, paths in zip(ranks, own)]
    return Layout(
        tree={"dict": [[name, node] for name, node in common.items()]},
        tensors=tensors,
        outline={path: facts for rank in reversed(ranks) for path, facts in rank.outline.items()},
        rank_trees=rank_trees,
        differing=sorted(differing),
        writes=[{index: pieces[index][0] for index in chosen} for pieces, chosen in zip(offers, share_out(offers))],
    )


def share_out(offers: Sequence[Sequence[Any]]) -> list[list[int]]:
    """Return, for each rank, the indexes of the offered pieces that it writes. Each piece gets one writer."""
    holders: dict[tuple[Any, ...], dict[int, int]] = {}
    first: dict[tuple[Any, ...], list[int]] = {}
    for rank, pieces in enumerate(offers):
        for index, (path, offsets, sizes, length) in enumerate(pieces):
            if first.setdefault((path, *offsets), sizes) == sizes:
                holders.setdefault((length, path, *offsets), {})[rank] = index
    loads = [0] * len(offers)
    chosen: list[list[int]] = [[] for _ in offers]
    for (length, *_), indexes in holders.items():
        rank = min(indexes, key=loads.__getitem__) if length >= SHARED_OUT_BYTES else min(indexes)
        loads[rank] += length
        chosen[rank].append(indexes[rank])
    return chosen


def _lay_out_tensors(
    ranks: Sequence[Description], shared: Collection[str]
) -> tuple[dict[str, dict[str, Any]], list[dict[str, str]]]:
    """Return every stored tensor's type and shape, and each rank's paths for the tensors in which it differs."""
    tensors: dict[str, dict[str, Any]] = {}
    first: dict[str, object] = {}
    own: list[dict[str, str]] = [{} for _ in ranks]
    for number, rank in enumerate(ranks):
        for path, facts in rank.tensors.items():
            content = facts, rank.digests.get(path)
            if path in rank.digests and (path in shared or first.setdefault(path, content) != content):
                own[number][path] = own_path(number, path)
            tensors.setdefault(own[number].get(path, path), facts)
    return tensors, own


def _lay_out_trees(
    ranks: Sequence[Description], shared: Collection[str]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Return each part's common tree, and the trees of the ranks that differ from it."""
    common: dict[str, Any] = {}
    for rank in ranks:
        for name, node in rank.trees.items():
            wanted = None if name in rank.replicated_parts else shared
            common[name] = nodes.merge(common.get(name, node), node, wanted)
    rank_trees: dict[str, dict[str, Any]] = {}
    for number, rank in enumerate(ranks):
        for name, node in rank.trees.items():
            if name not in rank.replicated_parts and _differ(node, common[name], shared):
                rank_trees.setdefault(str(number), {})[name] = node
    return common, rank_trees


def _differ(node: Any, common: Any, shared: Collection[str]) -> bool:
    """Whether two trees differ in more than which of the shared tensors they hold."""
    if node is common or json.dumps(node) == json.dumps(common):
        return False
    return not nodes.holds(common, shared) or nodes.without(node, shared) != nodes.without(common, shared)
