import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.movielens.biases import bias_rmse
from tests.movielens.drivers import started
from tests.movielens.files import made_up, read, write_csv, write_parquet
from tests.movielens.ranks import SMALL, work
from trainyard_checkpoint.format.naming import step_of
from trainyard_checkpoint.reading.catalog import Catalog
from trainyard_trainers.movielens.ratings.split import is_held_out
from trainyard_trainers.recommender import Recommender

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

DATA = Path(os.environ.get("TRAINYARD_DATA", "/nonexistent"), "movielens")
RATINGS = made_up(3000)


def assert_same_model(*folders):
    torch.testing.assert_close(*(torch.load(folder / "dlrm_model.pth")["model"] for folder in folders), atol=0, rtol=0)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs MovieLens in $TRAINYARD_DATA/movielens")
def test_no_worse_than_user_and_movie_biases(drive, tmp_path):
    code, log = drive("movielens", {"data": DATA, "output": tmp_path, "workers": 2})
    assert code == 0
    held_out = is_held_out(ratings := read(DATA), 0.1, 0)
    validation = ratings.take(held_out)
    predicted = Recommender.load(tmp_path / "dlrm_model_best.pth").predict(validation.users, validation.movies)
    best = np.sqrt(np.mean((predicted - validation.values) ** 2))
    assert best == pytest.approx(float(re.findall(r"bestRmse ([\d.]+)", log)[-1]), rel=1e-4)
    biases = bias_rmse(ratings.take(~held_out), validation)
    print(f"figure: movielens: RMSE {best:.3f} at its best epoch, against {biases:.3f} for biases")
    assert best <= biases


def test_a_lost_node_changes_no_bit(drive, spawn, tmp_path):
    """Both nodes have one CPU and a training worker, and the files reach them through the driver."""
    for number, rows in enumerate([slice(100), slice(100, None)]):
        write_csv(tmp_path / "data" / f"{number}.csv", RATINGS.take(rows))
    parameters = SMALL | {"epochs": 40}
    variables = {"TRAINYARD_CHECKPOINT_URI": tmp_path, "TRAINYARD_CHECKPOINT_EVERY_STEPS": 20}
    variables["TRAINYARD_RAY_WORKERS"] = 2
    code, log = drive("movielens", parameters | {"data": tmp_path / "data"}, variables, lose_node_at="epoch 3:")
    assert code == 0
    assert "a worker was lost" in log
    assert "resumed at step" in log
    spawn(2, work, RATINGS, tmp_path / "unbroken", parameters)
    assert_same_model(tmp_path, tmp_path / "unbroken")


def test_sigterm_saves_and_changes_no_bit(spawn, tmp_path):
    """No checkpoint is due, so the run can only go on from the one that SIGTERM asked for."""
    parameters = SMALL | {"epochs": 10_000}
    variables = {"TRAINYARD_CHECKPOINT_URI": str(tmp_path), "TRAINYARD_CHECKPOINT_EVERY_SECONDS": "3600"}
    data = {"data": write_csv(tmp_path / "ratings.csv", RATINGS), "workers": 2}
    with started("movielens", parameters | data, variables) as process:
        assert any("epoch 1:" in line for line in process.stdout)
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGTERM)
        log = process.stdout.read()
        assert process.wait() == 143, log

    [saved] = map(step_of, Catalog(tmp_path).folders())
    parameters["max_steps"] = saved + 30
    leader, _ = spawn(2, work, RATINGS, tmp_path, parameters, variables)
    assert leader.note["resumed"]["step"] == saved
    spawn(2, work, RATINGS, tmp_path / "unbroken", parameters)
    assert_same_model(tmp_path, tmp_path / "unbroken")


def test_a_warm_start_on_parquet_with_other_ids(drive, spawn, tmp_path):
    spawn(1, work, RATINGS, tmp_path / "earlier", {})
    write_parquet(tmp_path / "train" / "0.parquet", made_up(500, 1, first_user=20))
    write_parquet(tmp_path / "eval" / "0.parquet", made_up(77, 2))
    file = tmp_path / "earlier" / "dlrm_model.pth"
    parameters = {"data": tmp_path, "output": tmp_path, "initial_weights": file, "max_steps": 1, "learning_rate": 1e-9}
    code, log = drive("movielens", SMALL | parameters)
    assert code == 0
    assert "500 training and 77 validation ratings, 60 users" in log
    earlier, later = (Recommender.load(it).predict(*RATINGS[:2]) for it in (file, tmp_path / "dlrm_model.pth"))
    assert later == pytest.approx(earlier, abs=1e-4)


@pytest.mark.parametrize(
    ("row", "rate", "line"),
    [("1,2,good\n", 0.01, "InvalidData: .*ratings.csv, line 3002: rating 'good'"), ("", 1e15, "NonFiniteLoss: ")],
    ids=["task", "worker"],
)
def test_a_known_failure_is_one_line(drive, tmp_path, row, rate, line):
    file = write_csv(tmp_path / "ratings.csv", RATINGS)
    file.write_text(file.read_text() + row)
    code, log = drive("movielens", SMALL | {"data": file, "output": tmp_path, "learning_rate": rate})
    assert code == 1
    assert re.match(line, log.splitlines()[-1])
    assert "Traceback" not in log
    assert "a worker was lost" not in log
