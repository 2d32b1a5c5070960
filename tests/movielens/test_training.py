import numpy as np
import pytest
import torch

from tests.movielens.files import made_up
from tests.movielens.ranks import inputs_for, work
from trainyard_trainers.movielens.ratings.split import is_held_out
from trainyard_trainers.recommender import Recommender

RATINGS = made_up(1500)


def weights(folder):
    return torch.load(folder / "dlrm_model.pth")["model"]


def test_the_files_score_what_was_reported(spawn, tmp_path):
    leader, other = spawn(2, work, RATINGS, tmp_path, {"epochs": 5, "snapshot_epochs": 2})
    assert (leader.code, other.code) == (0, 0), leader.log
    names = {f"dlrm_model{end}.pth" for end in ("", "_best", "_epoch_2", "_epoch_4")}
    assert {file.name for file in tmp_path.iterdir()} == names
    assert leader.note["output"] == str(tmp_path / "dlrm_model.pth")

    users, movies, values = RATINGS.take(is_held_out(RATINGS, 0.1, 0))
    metrics = leader.note["metrics"]
    assert metrics["evalRows"] == str(len(values))
    for name, metric in [("dlrm_model.pth", "rmse"), ("dlrm_model_best.pth", "bestRmse")]:
        errors = Recommender.load(tmp_path / name).predict(users, movies) - values
        assert float(metrics[metric]) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert float(metrics["bestRmse"]) < values.std() / 2


def test_three_workers_with_unequal_and_empty_shares_learn_what_one_does(spawn, tmp_path):
    ratings = next(found for rows in range(30, 60) if inputs_for(found := made_up(rows), ".").statistics.rows % 6 == 1)
    for size in (1, 3):
        ranks = spawn(size, work, ratings, tmp_path / str(size), {"batch_size": 6 // size})
        assert [rank.code for rank in ranks] == [0] * size, ranks[0].log
    torch.testing.assert_close(weights(tmp_path / "3"), weights(tmp_path / "1"), atol=1e-4, rtol=0)


def test_a_killed_run_resumes_to_the_same_bits_and_refuses_other_ids(spawn, tmp_path):
    variables = {"TRAINYARD_CHECKPOINT_URI": str(tmp_path), "TRAINYARD_CHECKPOINT_EVERY_STEPS": "4"}
    spawn(2, work, RATINGS, tmp_path / "unbroken", {})
    assert spawn(2, work, RATINGS, tmp_path, {}, variables, 19)[1].code == -9
    leader, _ = spawn(2, work, RATINGS, tmp_path, {}, variables)
    assert leader.note["resumed"]["step"] in (12, 16)
    torch.testing.assert_close(weights(tmp_path), weights(tmp_path / "unbroken"), atol=0, rtol=0)

    others = RATINGS._replace(users=RATINGS.users + 1)
    [alone] = spawn(1, work, others, tmp_path, {}, variables | {"TRAINYARD_CHECKPOINT_RESUME": "Any"})
    assert "CheckpointMismatch" in alone.log
    assert "other users or movies" in alone.log


def test_a_loss_that_is_not_finite_saves_nothing(spawn, tmp_path):
    [rank] = spawn(1, work, RATINGS, tmp_path, {"learning_rate": 1e15})
    assert (rank.code, rank.note["failure"]["reason"]) == (1, "NonFiniteLoss")
    assert not list(tmp_path.iterdir())
