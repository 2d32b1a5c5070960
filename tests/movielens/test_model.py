import copy
import subprocess
import sys

import numpy as np
import pytest
import torch

from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.loop.weights import save_weights
from trainyard_trainers.movielens.recommender.adam import RowAdam
from trainyard_trainers.recommender import Recommender


def small(users=(5, 2**40), movies=(1, 7, 9)):
    torch.manual_seed(sum(users))
    model = Recommender(np.array(users), np.array(movies), 4, [8, 6], mean=3)
    model.table.data.normal_()
    return model


def test_a_saved_model_predicts_from_the_original_ids(tmp_path):
    save_weights(model := small(), locate(tmp_path / "model.pth"))
    loaded = Recommender.load(tmp_path / "model.pth")
    expected = model.rate(model.table[torch.tensor([[1, 3], [1, 4]])]).tolist()
    assert loaded.predict(2**40, [7, 9]).tolist() == pytest.approx(expected)
    assert loaded.predict([[5], [6]], [1, 7, 9]).shape == (2, 3)
    assert loaded.predict([], []).shape == (0,)
    with pytest.raises(TypeError):
        loaded.predict(5.5, 1)


def test_an_unknown_id_has_the_zero_vector():
    model = small()
    expected = model.rate(torch.stack([torch.zeros(4), model.table[2]])[None]).item()
    assert model.predict([6, -1, 2**50], 1).tolist() == pytest.approx([expected] * 3)


def test_a_warm_start_matches_rows_by_id():
    earlier, model = small(), small((1, 5, 6, 2**40), (0, 1, 7, 8, 9))
    model.take_over(earlier)
    pairs = [[5], [2**40]], [1, 7, 9]
    assert (model.predict(*pairs) == earlier.predict(*pairs)).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"user_ids": None}, "no id map user_ids"),
        ({"movie_ids": torch.tensor([9, 7, 1])}, "not in ascending order"),
        ({"table": None}, "no table"),
        ({"table": torch.zeros(2, 4)}, r"table is \[2, 4\] in the file"),
        ({"table": torch.full((5, 4), torch.nan)}, "not finite"),
    ],
)
def test_another_file_is_refused(tmp_path, changes, cause):
    state = {name: value for name, value in (small().state_dict() | changes).items() if value is not None}
    torch.save(state, tmp_path / "model.pth")
    with pytest.raises(JobError, match=cause):
        Recommender.load(tmp_path / "model.pth")


def test_used_rows_move_as_with_torchs_adam_and_others_not_at_all():
    model = small()
    reference, before = copy.deepcopy(model), model.table.detach().clone()
    ours, theirs = RowAdam(model, 0.1), torch.optim.Adam(reference.parameters(), 0.01, weight_decay=0.1)
    rows = torch.tensor([[0, 2], [0, 3], [0, 2]])
    for step in range(1, 6):
        vectors = model.table.data[rows].requires_grad_()
        first, *dense = torch.autograd.grad(model.rate(vectors).square().sum(), [vectors, *model.layers.parameters()])
        ours.step(step, 0.01, rows.flatten(), [first.flatten(0, 1), *dense])
        theirs.zero_grad()
        reference(rows).square().sum().backward()
        theirs.step()
    torch.testing.assert_close(model.layers.state_dict(), reference.layers.state_dict())
    torch.testing.assert_close(model.table[[0, 2, 3]], reference.table[[0, 2, 3]])
    assert torch.equal(model.table[[1, 4]], before[[1, 4]])


@pytest.mark.slow
def test_the_documented_imports_need_no_ray():
    program = """
import sys
sys.modules["ray"] = None
from trainyard_trainers.ratings.split import is_held_out
from trainyard_trainers.recommender import Recommender
"""
    subprocess.run([sys.executable, "-c", program], check=True)
