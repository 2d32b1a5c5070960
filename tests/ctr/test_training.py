"""What dlrm and dcn learn, report and write."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tests.checkpoint.runs import stored
from tests.ctr import reference
from tests.ctr.runs import (
    SIZES,
    assert_same,
    failure,
    keeping_predictions,
    metrics,
    model_files,
    predictions,
    write_split,
)
from tests.trainers.ranks import QUIET


@pytest.mark.parametrize(("name", "parameters"), [("dlrm", 9_479_684 // 4), ("dcn", 446_922)])
def test_numpy_reproduces_the_default_networks_from_their_files(launch, clicks, name, parameters):
    ranks = launch(name, 2, program=keeping_predictions, small=False, maxSteps=2, learningRate=0.01)
    files, split = model_files(ranks), clicks["evalData"]
    assert len(files.dense) == parameters
    assert re.search(rf"all dense layers +{parameters:,}\n", ranks[0].log)
    assert files.keys.tolist() == list(range(sum(SIZES)))

    logits, labels = predictions(ranks)
    np.testing.assert_allclose(logits, getattr(reference, name)(files, split, SIZES), atol=2e-5)
    assert labels.tolist() == split.labels.tolist()
    reported = metrics(ranks)
    assert reported["evalRows"] == 1025
    assert reported["auc"] == pytest.approx(roc_auc_score(labels, logits), abs=1e-6)
    assert reported["evalLoss"] == pytest.approx(log_loss(labels, 1 / (1 + np.exp(-logits))), abs=1e-5)


@pytest.mark.parametrize(("name", "size"), [("dlrm", 2), ("dcn", 2), ("dcn", 3)])
def test_several_ranks_match_one(launch, name, size):
    one, several = launch(name, 1, epochs=2), launch(name, size, epochs=2)
    assert_same(model_files(several), model_files(one), 1e-6)
    assert metrics(several) == pytest.approx(metrics(one), abs=1e-4)
    barely_trained = model_files(launch(name, 1, maxSteps=1, learningRate=1e-20))
    assert np.abs(model_files(one).vectors - barely_trained.vectors).max() > 1e-3


def test_the_tables_may_have_their_own_learning_rate(launch):
    one, two, three = (model_files(launch("dcn", 1, maxSteps=1, embeddingLearningRate=rate)) for rate in (10, 20, 30))
    assert one.dense.tolist() == three.dense.tolist()
    assert np.abs(two.vectors - one.vectors).max() > 1e-3
    np.testing.assert_allclose(three.vectors - two.vectors, two.vectors - one.vectors, atol=1e-5)


def test_more_ranks_than_tables_match_one(launch, tmp_path):
    data = write_split(tmp_path / "data", 40, 0, [5, 1], dense_columns=2).folder
    one, three = (launch("dlrm", size, data=data, evalData=data, slotSizes=[5, 1], maxSteps=3) for size in (1, 3))
    assert_same(model_files(three), model_files(one), 1e-6)


def test_intervals_count_steps_while_the_data_repeats(launch, tmp_path):
    intervals = {"displayEvery": 3, "evalEvery": 4, "snapshotEvery": 5, "maxEvalBatches": 1}
    ranks = launch("dlrm", 2, maxSteps=11, batchSize=400, output=tmp_path, snapshotPrefix="run", **intervals)
    assert metrics(ranks)["evalRows"] == 800
    assert re.findall(r"step (\d+)/11: loss", ranks[0].log) == ["3", "6", "9", "11"]
    assert re.findall(r"step (\d+): auc", ranks[0].log) == ["4", "8", "11"]
    kinds = ("0_sparse", "_dense", "_opt_dense")
    assert set(os.listdir(tmp_path)) == {f"run{kind}_{step}.model" for kind in kinds for step in (5, 10, 11)}
    assert (tmp_path / "run_opt_dense_11.model").read_bytes() == b""
    assert (ranks[0].note["output"], ranks[0].note["totalSteps"]) == (f"{tmp_path}/run_dense_11.model", 11)


def test_without_eval_data_the_training_rows_are_evaluated(launch):
    ranks = launch("dcn", 1, evalData=None)
    assert metrics(ranks)["evalRows"] == 2049
    assert "warning: evalData is not set" in ranks[0].log


def test_one_class_has_no_auc(launch, tmp_path):
    ranks = launch("dcn", 2, evalData=write_split(tmp_path / "ones", 9, 0, label=1).folder)
    assert "auc" not in metrics(ranks)
    assert "warning: all 9 evaluation rows have the same label" in ranks[0].log


@pytest.mark.parametrize("name", ["dlrm", "dcn"])
def test_bf16_stays_close_to_fp32(launch, name):
    full, half = (model_files(launch(name, 1, maxSteps=2, precision=precision)) for precision in ("fp32", "bf16"))
    assert 0 < np.abs(full.dense - half.dense).max() < 0.01


def test_a_diverged_model_is_neither_saved_nor_checkpointed(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", str(tmp_path))
    assert failure(launch("dcn", 2, learningRate=1e15, snapshotEvery=2)).startswith("NonFiniteLoss")
    assert (stored(tmp_path), list(tmp_path.glob("*.model"))) == ({}, [])


def test_mismatched_inputs_are_named_on_every_rank(launch, tmp_path):
    narrow = write_split(tmp_path / "narrow", 5, 0, dense_columns=2).folder
    assert "narrow has 2 dense columns" in failure(launch("dlrm", 2, evalData=narrow))
    other = write_split(tmp_path / "other", 5, 0).folder
    assert "ranks 0 and 1 found different rows" in failure(launch("dlrm", 2, flags={1: ["--data", other]}))


def test_a_failed_model_file_is_named_on_every_rank(launch, tmp_path):
    (tmp_path / "0_sparse_1.model").touch()
    assert "0_sparse_1.model/emb_vector" in failure(launch("dlrm", 2, maxSteps=1, output=tmp_path))


@pytest.mark.integration
def test_ranks_can_be_forked_after_the_import_which_writes_nothing(clicks, tmp_path):
    code = (
        "import runpy, trainyard_trainers.dcn, trainyard_trainers.dlrm\n"
        "from trainyard_agent.in_rank.warm_parent import _hazard\n"
        "print('hazard:', _hazard())\n"
        "runpy.run_module('trainyard_trainers.dcn', run_name='__main__')"
    )
    (home := tmp_path / "home").mkdir()
    flags = ["--data", clicks["data"].folder, "--slot-sizes", ",".join(map(str, SIZES))]
    environment = os.environ | QUIET | {"OMP_NUM_THREADS": "2", "HOME": str(home)}
    log = subprocess.check_output([sys.executable, "-c", code, *flags], cwd=tmp_path, env=environment, text=True)
    assert "hazard: None\n" in log
    assert (tmp_path / "output" / "_dense_3.model").stat().st_size == 4 * 446_922
    assert os.listdir(home) == []
