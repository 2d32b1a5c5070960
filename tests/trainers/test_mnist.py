"""MNIST from its command line to its files, on real ranks."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.trainers.ranks import MODULE, QUIET, SUBSET

FULL_DATA = os.environ.get("TRAINYARD_DATA")


def metrics(ranks):
    assert [rank.code for rank in ranks] == [0] * len(ranks), [rank.log for rank in ranks]
    return {name: float(value) for name, value in ranks[0].note["metrics"].items()}


def weights(ranks):
    return torch.load(ranks[0].note["output"])["model"]


def failure(ranks):
    """The one failure that every rank reported, and printed as its last line."""
    found = ranks[0].note["failure"]
    for rank in ranks:
        assert (rank.code, rank.note["failure"]) == (1, found)
        assert rank.log.splitlines()[-1] == f"{found['reason']}: {found['message']}"
        assert "Traceback" not in rank.log
    return f"{found['reason']}: {found['message']}"


def test_two_ranks_train_from_s3_to_s3(launch, minio, bucket, monkeypatch):
    for file in SUBSET.glob("*.gz"):
        minio.s3.put_object(Bucket=bucket, Key=f"mnist/{file.name}", Body=file.read_bytes())
    monkeypatch.setenv("TRAINYARD_JOB", "mnist")
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", f"s3://{bucket}/run")
    ranks = launch(2, data=f"s3://{bucket}/mnist")

    reported, note = metrics(ranks), ranks[0].note
    assert reported.keys() == {"loss", "evalLoss", "evalRows", "accuracy"}
    assert reported["accuracy"] > 0.7
    assert (note["step"], note["totalSteps"], note["warnings"], note["busy"]) == (96, 96, {}, 0)
    assert note["samplesPerSecond"] > 0
    assert note["output"] == f"s3://{bucket}/run/checkpoint-3.pth.tar"
    assert note["checkpoint"] == {"uri": f"s3://{bucket}/run/checkpoints/step-00000096-claim-1-save-1", "step": 96}
    stored = [entry["Key"] for entry in minio.s3.list_objects_v2(Bucket=bucket, Prefix="run/checkpoint-")["Contents"]]
    assert stored == [f"run/checkpoint-{epoch}.pth.tar" for epoch in (1, 2, 3)]
    state = torch.load(io.BytesIO(minio.s3.get_object(Bucket=bucket, Key=stored[-1])["Body"].read()))["model"]
    assert {name.partition(".")[0] for name in state} == {"conv1", "conv2", "fc1", "fc2"}
    assert sum(tensor.numel() for tensor in state.values()) == 21_840


@pytest.mark.parametrize(
    ("size", "each", "alone"),
    [(2, 333, 666), (3, 333, 999), (3, None, 64)],
    ids=["ragged last batch", "last batch leaves a rank no row", "default batch shared unevenly"],
)
def test_many_ranks_match_one_with_the_same_global_batch(launch, size, each, alone):
    many = launch(size, batchSize=each, dropout=0, epochs=1)
    one = launch(1, batchSize=alone, dropout=0, epochs=1)
    assert metrics(many) == pytest.approx(metrics(one), rel=1e-4)
    assert metrics(many)["evalRows"] == 500
    torch.testing.assert_close(weights(many), weights(one), rtol=0, atol=1e-5)


def test_the_seed_fixes_the_weights(launch):
    first, again, other = (weights(launch(2, maxSteps=3, seed=seed))["fc2.weight"] for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_run_cut_short_is_saved_and_can_be_started_from(launch):
    first = launch(1, maxSteps=5)
    assert (first[0].note["step"], Path(first[0].note["output"]).name) == (5, "checkpoint-1.pth.tar")
    second = launch(2, maxSteps=1, seed=9, learningRate=1e-12, initialWeights=first[0].note["output"])
    torch.testing.assert_close(weights(second), weights(first))


@pytest.mark.parametrize(("output", "warned"), [(None, True), ("claim-2/run", True), ("claim/run", False)])
def test_a_job_is_warned_when_its_model_will_not_last(launch, tmp_path, monkeypatch, output, warned):
    monkeypatch.setenv("TRAINYARD_JOB", "mnist")
    monkeypatch.setenv("TRAINYARD_LASTING_PATHS", json.dumps([str(tmp_path / "claim")]))
    [rank] = launch(1, maxSteps=1, output=output and tmp_path / output)
    assert ("OutputNotLasting" in rank.note["warnings"], rank.log.startswith("warning:")) == (warned, warned)
    assert Path(rank.note["output"]).is_file()


@pytest.mark.parametrize("steps", [1, 20], ids=["only the last update overflows", "the loss overflows"])
def test_a_diverged_model_is_not_saved(launch, tmp_path, steps):
    assert failure(launch(2, learningRate=1e15, maxSteps=steps, output=tmp_path)).startswith("NonFiniteLoss")
    assert list(tmp_path.iterdir()) == []


def test_what_one_rank_finds_fails_them_all(launch, tmp_path):
    assert failure(launch(3, {1: ["--data", tmp_path]})).startswith(f"DataNotFound: rank 1: {tmp_path} has no train-")


def test_ranks_with_different_data_do_not_hang(launch, tmp_path):
    for file in SUBSET.glob("t10k*"):
        shutil.copy(file, tmp_path / file.name.replace("t10k", "train"))
    ranks = launch(2, {1: ["--data", tmp_path]}, evalData=SUBSET)
    assert [(rank.code, rank.note["failure"]["reason"]) for rank in ranks] == [(1, "InvalidData")] * 2


def test_the_output_is_checked_before_the_first_step(launch, bucket):
    ranks = launch(2, output="s3://absent/run")
    assert failure(ranks).startswith("BucketNotFound")
    assert "step" not in ranks[0].note


def test_a_failed_save_fails_every_rank(launch, tmp_path):
    (tmp_path / "checkpoint-1.pth.tar").mkdir()
    assert "cannot write" in failure(launch(2, maxSteps=1, output=tmp_path))


def test_a_bad_parameter_is_reported(launch):
    assert failure(launch(1, epochs=0)).startswith("InvalidParameters: epochs")


@pytest.mark.integration
def test_a_cold_start_needs_no_launcher_and_its_import_starts_nothing(tmp_path):
    code = (
        f"import runpy, threading, torch, {MODULE}\n"
        "print(threading.active_count(), torch.cuda.is_initialized(), torch.distributed.is_initialized())\n"
        f"runpy.run_module('{MODULE}', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, "--data", SUBSET, "--max-steps", "2"]
    log = subprocess.check_output(command, cwd=tmp_path, env=os.environ | QUIET, text=True)
    assert log.startswith("1 False False\n")
    assert torch.load(tmp_path / "output" / "checkpoint-1.pth.tar")["step"] == 2


@pytest.mark.slow
@pytest.mark.skipif(not FULL_DATA, reason="TRAINYARD_DATA does not name a folder that holds mnist/")
def test_four_ranks_reach_98_percent_with_the_defaults(launch):
    reported = metrics(launch(4, data=Path(FULL_DATA, "mnist").absolute()))
    print(f"figure: mnist: accuracy {reported['accuracy']:.2%}")
    assert reported["evalRows"] == 10_000
    assert reported["accuracy"] >= 0.98


def test_bf16_computes_in_it_and_keeps_fp32_weights(launch):
    usual, rounded = (weights(launch(1, maxSteps=2, **given))["fc2.weight"] for given in ({}, {"precision": "bf16"}))
    assert not torch.equal(rounded, usual)
    torch.testing.assert_close(rounded, usual, rtol=0, atol=1e-3)
