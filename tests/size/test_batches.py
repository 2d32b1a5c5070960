"""Batches gives each step the same rows, seeds and total weight at any number of ranks."""

from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from trainyard_checkpoint import Batches, JobError


def on_ranks(size, arguments, state=None, **limits):
    """Return each step as a list of the ranks' views of it, and the state after the last."""
    views = []
    for rank in range(size):
        group = {"is_initialized": lambda: True, "get_rank": lambda rank=rank: rank, "get_world_size": lambda: size}
        with mock.patch.multiple(torch.distributed, **group):
            batches = Batches(*arguments)
            batches.load_state_dict(state or batches.state_dict())
            views.append(list(batches.steps(**limits)))
    return list(zip(*views, strict=True)), batches.state_dict()


def samples(step):
    parts = [part for view in step for part in view.micro_batches]
    return sorted(pair for part in parts for pair in zip(part.rows.tolist(), part.seeds.tolist(), strict=True))


@given(st.integers(1, 40), st.integers(1, 16), st.integers(1, 5), st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_resizes_change_no_step(rows, global_batch, micro_batch, sizes):
    arguments = rows, global_batch, micro_batch, 7
    expected, steps, state = on_ranks(1, arguments, epochs=2)[0], [], None
    for number, size in enumerate(sizes, start=1):
        more, state = on_ranks(size, arguments, state, epochs=2, max_steps=len(expected) * number // len(sizes))
        steps += more
    assert list(map(samples, steps)) == list(map(samples, expected))
    assert [step[0].number for step in steps] == list(range(1, 2 * Batches(*arguments).steps_per_epoch + 1))
    for epoch in (1, 2):
        assert sorted(row for step in steps if step[0].epoch == epoch for row, _ in samples(step)) == list(range(rows))
    for step in steps:
        parts = [part for view in step for part in view.micro_batches]
        assert len({tuple(part.last for part in view.micro_batches) for view in step}) == 1
        assert max(len(part.rows) for part in parts) <= micro_batch
        assert sum(part.weight for part in parts) == pytest.approx(len(step))


def test_each_epoch_and_each_seed_has_an_order_of_its_own():
    orders = [step.micro_batches[0].rows.tolist() for seed in (0, 1) for step in Batches(50, 50, seed=seed).steps(2)]
    assert len(set(map(tuple, orders))) == 4


def test_bad_numbers_and_other_data_are_refused():
    with pytest.raises(JobError, match="micro_batch=0"):
        Batches(10, 4, 0)
    with pytest.raises(JobError, match="in 10 rows, and Batches now has 11"):
        Batches(11, 4).load_state_dict(Batches(10, 4).state_dict())
