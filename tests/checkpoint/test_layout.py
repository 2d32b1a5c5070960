"""What is stored once and what for each rank, from the ranks' descriptions alone."""

import pytest
import torch

from trainyard_checkpoint.format import nodes
from trainyard_checkpoint.saving.layout import Description, lay_out
from trainyard_checkpoint.state import tree

SHARD = torch.ones(1)


def described(value, replicated=False):
    """The state of a rank whose tensors are all shared."""
    tensors = {}
    node = tree.encode(value, "part", tensors)
    return Description({"part": node}, {path: {} for path in tensors}, {}, ["part"] * replicated, [], {}, [])


@pytest.mark.parametrize(
    ("values", "common", "own"),
    [
        ([{"at": 1}, {"at": 1}], {"at": 1}, []),
        ([{"at": 1}, {"at": 1.0}, {"at": True}], {"at": 1}, ["1", "2"]),
        ([{"a": 1, "b": 2}, {"b": 2, "a": 1}], {"a": 1, "b": 2}, ["1"]),
        ([{}, {"file": {}}], {}, ["1"]),
        ([{"state": {}}, {"state": {"table": SHARD}}], {"state": {"table": SHARD}}, []),
        ([{"a": SHARD, "file-0": 1}, {"b": SHARD, "file-1": 1}], {"a": SHARD, "file-0": 1, "b": SHARD}, ["1"]),
    ],
)
def test_a_rank_stores_a_tree_of_its_own_only_if_more_than_its_shards_differ(values, common, own):
    layout = lay_out([described(value) for value in values])
    assert layout.tree == {"dict": [["part", described(common).trees["part"]]]}
    assert (list(layout.rank_trees), layout.differing) == (own, ["part"] if own else [])


def test_an_optimizers_state_is_joined_from_all_ranks():
    layout = lay_out([described({"state": {rank: {"step": 1}}}, replicated=True) for rank in range(2)])
    assert tree.decode(layout.tree, {}) == {"part": {"state": {0: {"step": 1}, 1: {"step": 1}}}}
    assert (layout.rank_trees, list(nodes.paths(layout.tree))) == ({}, [])
