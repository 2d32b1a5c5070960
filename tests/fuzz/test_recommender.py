"""The model file of movielens: a well-formed file whose tensors are wrong."""

import numpy as np
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import outcome
from trainyard_agent import JobError
from trainyard_trainers.recommender import Recommender

STATE = Recommender(np.array([5, 9]), np.array([1, 7, 8]), 4, [8, 6]).state_dict()
TYPES = st.sampled_from([torch.float32, torch.int64, torch.bool, torch.bfloat16, torch.float8_e4m3fn])
SHAPES = st.lists(st.sampled_from([0, 1, 2, 4, 5, 6, 8]), max_size=3) | st.sampled_from([[0, 2**31], [2**31, 0]])


def changes_to(name):
    tensors = st.builds(torch.ones, SHAPES, dtype=TYPES) | TYPES.map(STATE[name].to) | st.just(STATE[name].to_sparse())
    return st.tuples(st.sampled_from([name, name, f"{name}2"]), st.none() | tensors)


@given(changes=st.lists(st.sampled_from(list(STATE)).flatmap(changes_to), min_size=1, max_size=2))
@example(changes=[("table", torch.ones(0, 2**31))])
@example(changes=[("layers.0.weight", torch.ones(2**31, 0))])
@example(changes=[("layers.0.weight", torch.ones(50_000, 1)), ("layers.2.weight", torch.ones(50_000, 1))])
@example(changes=[("user_ids", torch.ones(1, dtype=torch.int64).expand(2**31))])
def test_a_model_that_loads_predicts(tmp_path_factory, changes):
    file = tmp_path_factory.getbasetemp() / "recommender.pth"
    torch.save({name: value for name, value in (STATE | dict(changes)).items() if value is not None}, file)
    if not isinstance(model := outcome(lambda: Recommender.load(file), JobError, str(file)), JobError):
        assert np.isfinite(model.predict([5, 6], [[1], [2]])).tolist() == [[True, True]] * 2
