"""Searching and merging the JSON trees that state/tree.py makes."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any


def paths(node: Any) -> Iterator[str]:
    """Yield the paths of the tensors in a tree."""
    if isinstance(node, dict) and "tensor" in node:
        yield node["tensor"]
    elif isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from paths(child)


def holds(node: Any, wanted: Collection[str]) -> bool:
    """Whether a tree has a tensor with one of these paths."""
    return any(path in wanted for path in paths(node))


def merge(first: Any, second: Any, wanted: Collection[str] | None) -> Any:
    """Return the first tree, with the dict entries added that only the second has.

    If `wanted` is given, only entries that hold one of those tensors are added.
    """
    if first == second or not (_is_dict(first) and _is_dict(second)):
        return first
    pairs = {json.dumps(key): [key, item] for key, item in first["dict"]}
    for key, item in second["dict"]:
        if pair := pairs.get(text := json.dumps(key)):
            pair[1] = merge(pair[1], item, wanted)
        elif wanted is None or holds(item, wanted):
            pairs[text] = [key, item]
    return {**first, "dict": list(pairs.values())}


def without(node: Any, unwanted: Collection[str]) -> Any:
    """Return a tree without the dict entries that are these tensors, or that have nothing else in them."""
    if isinstance(node, dict) and node.get("tensor") in unwanted:
        return {"dict": []}
    if not _is_dict(node):
        return node
    pairs = ([key, without(item, unwanted)] for key, item in node["dict"])
    return {"dict": [pair for pair in pairs if pair[1] != {"dict": []}]}


def _is_dict(node: Any) -> bool:
    return isinstance(node, dict) and "dict" in node
