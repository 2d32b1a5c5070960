"""Whole runs on real ranks."""

import functools
import math
import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from transformers import pipeline

from tests.modernbert import tiny
from tests.modernbert.runs import MODULE, logged, signalled, succeeded, weights
from trainyard_checkpoint.storage import locate
from trainyard_trainers import modernbert
from trainyard_trainers.loop.precision import has_native_bf16
from trainyard_trainers.modernbert.cache import cached


def test_it_learns_and_leaves_a_model_that_transformers_loads(launch, data, tmp_path):
    splits = shutil.copytree(data, tmp_path / "data")
    tiny.write_texts(splits / "test.jsonl", tiny.texts(7, seed=9))
    note = succeeded(launch(2, data=splits, output=tmp_path, batchSize=4, epochs=8))
    metrics = {name: float(value) for name, value in note["metrics"].items()}
    assert (note["step"], note["totalSteps"], metrics["evalRows"], metrics["testRows"]) == (192, 192, 31, 7)
    assert max(metrics["evalLoss"], metrics["testLoss"]) < 2.2
    assert metrics["perplexity"] == pytest.approx(math.exp(metrics["evalLoss"]), rel=1e-4)
    assert 0.15 < metrics["accuracy"] < 0.6
    [best, *_] = pipeline("fill-mask", note["output"], device="cpu")("c0 c1 c2 c1 [MASK] c0 c2 c2 c0 c1")
    assert best["token_str"] in tiny.TOPICS[2]
    shown = logged(tmp_path)
    assert shown["testLoss"] == [(192, pytest.approx(metrics["testLoss"], rel=1e-4))]
    rates = dict(shown["learningRate"])
    assert [rates[1], rates[100], rates[192]] == pytest.approx([0.01 / 5, 0.01 * 93 / 187, 0.01 / 187])


@pytest.mark.slow
def test_a_csv_trains_as_json_lines_do(launch, tmp_path):
    texts = [text.replace(" ", ",\n", 1) for text in tiny.texts(8)]
    (table := tmp_path / "a.csv").write_text("id,body\n" + "".join(f'1,"{text}"\n' for text in texts))
    from_csv = weights(launch(1, data=table, textColumn="body", maxSteps=3))
    from_json = weights(launch(1, data=tiny.write_texts(tmp_path / "a.jsonl", texts), maxSteps=3))
    torch.testing.assert_close(from_csv, from_json, rtol=0, atol=0)


@pytest.mark.parametrize(("given", "seen"), [({}, "1"), ({"TORCH_CUDNN_SDPA_DEPRIORITIZED": "0"}, "0")])
def test_cudnn_attention_comes_last_unless_the_user_says_otherwise(monkeypatch, given, seen):
    at_start = []
    monkeypatch.setattr(os, "environ", dict(given))
    monkeypatch.setattr(modernbert, "run", lambda *_: at_start.append(os.environ["TORCH_CUDNN_SDPA_DEPRIORITIZED"]))
    modernbert.main()
    assert at_start == [seen]


def test_ranks_and_micro_batches_do_not_change_the_result(launch, tmp_path):
    """The last batch of each epoch has one row, so two of three ranks have none. So it is in the evaluation."""
    tiny.write_texts(tmp_path / "train.jsonl", tiny.texts(13))
    tiny.write_texts(tmp_path / "eval.jsonl", tiny.texts(1, seed=1))
    run = functools.partial(launch, data=tmp_path, epochs=2, maxGradientNorm=0)
    one, three, any_size = run(1, batchSize=6), run(3, accumulationSteps=2), run(2, globalBatchSize=6, batchSize=2)
    torch.testing.assert_close(weights(any_size), weights(one), rtol=0, atol=2e-4)
    assert [ranks[0].note.get("batchShares") for ranks in (one, three, any_size)] == [None, None, 0]
    torch.testing.assert_close(weights(three), weights(one), rtol=0, atol=2e-4)
    for name in ("loss", "evalLoss", "evalRows"):
        assert float(three[0].note["metrics"][name]) == pytest.approx(float(one[0].note["metrics"][name]), rel=1e-4)


def test_an_interrupted_run_ends_with_the_same_bits_and_the_same_log(launch, tmp_path, monkeypatch):
    model = tiny.write_model(tmp_path / "dropping", mlp_dropout=0.1, attention_dropout=0.1)
    run = functools.partial(launch, 3, model=model, epochs=2, batchSize=3, accumulationSteps=2)
    unbroken = weights(run(output=tmp_path / "unbroken"))
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", str(tmp_path / "broken"))
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_EVERY_STEPS", "5")
    succeeded(run(functools.partial(signalled, signal.SIGTERM, 2, 2)), 143)
    assert run(functools.partial(signalled, signal.SIGKILL, 0, 13))[0].note["resumed"]["step"] == 3
    last = run()
    assert last[0].note["resumed"]["step"] == 10
    torch.testing.assert_close(weights(last), unbroken, rtol=0, atol=0)
    shown = logged(tmp_path / "broken")
    assert shown["evalLoss"] == logged(tmp_path / "unbroken")["evalLoss"]
    assert [step for step, _ in shown["loss"]] == [1, 4, 10, 11, 20, 22]


def test_a_run_on_s3_resumes_only_from_the_same_model(launch, model, data, bucket, tmp_path, monkeypatch):
    root = locate(f"s3://{bucket}")
    for name, folder in {"model": model, "data": data}.items():
        for path in folder.iterdir():
            (root / name / path.name).write(path.read_bytes())
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", (root / "run").uri)
    first = succeeded(launch(2, model=root / "model", data=root / "data", maxSteps=2))
    assert first["output"] == f"s3://{bucket}/run/model"
    assert (root / "run/tensorboard").names()
    [refused] = launch(1, model=first["output"], maxSteps=3)
    assert refused.note["failure"]["reason"] == "CheckpointMismatch"
    assert succeeded(launch(1, maxSteps=3))["resumed"]["step"] == 2


def test_evaluation_masks_do_not_follow_the_seed_or_the_epoch(launch, tmp_path):
    for seed in (0, 1):
        succeeded(launch(1, seed=seed, epochs=2, batchSize=96, learningRate=1e-30, output=tmp_path / str(seed)))
    shown = [logged(tmp_path / seed) for seed in "01"]
    assert len({value for run in shown for _, value in run["evalLoss"]}) == 1
    assert len({value for run in shown for _, value in run["loss"]}) == 6


def test_bf16_computes_in_it_and_keeps_fp32_weights(launch, tmp_path):
    half = tiny.write_model(tmp_path)
    tiny.model().bfloat16().save_pretrained(half)
    exact, rounded = (launch(1, model=half, maxSteps=2, precision=precision) for precision in ("fp32", "bf16"))
    assert {weight.dtype for weight in weights(rounded).values()} == {torch.float32}
    assert not torch.equal(weights(rounded)["decoder.bias"], weights(exact)["decoder.bias"])
    assert ("PrecisionEmulated" in rounded[0].note["warnings"]) != has_native_bf16(torch.device("cpu"))


def test_ranks_that_find_different_data_fail_together(launch, tmp_path):
    other = tiny.write_texts(tmp_path / "other.jsonl", tiny.texts(31, seed=5))
    ranks = launch(2, flags={1: ["--eval-data", other]})
    assert [rank.note["failure"]["reason"] for rank in ranks] == ["InvalidData"] * 2


def fill_once(killed):
    def fill(folder):
        print("filling", flush=True)
        (folder / ("half" if killed else "whole")).write_bytes(bytes(1 << 22))
        if killed:
            signal.raise_signal(signal.SIGKILL)

    assert os.listdir(cached("kind", "key", fill)) == ["whole"]


def test_one_rank_fills_the_cache_even_after_a_kill_in_mid_write(spawn):
    assert spawn(1, fill_once, True)[0].code == -signal.SIGKILL
    assert sorted((rank.code, rank.log) for rank in spawn(3, fill_once, False)) == [(0, ""), (0, ""), (0, "filling\n")]


@pytest.mark.integration
def test_importing_leaves_a_process_that_can_fork_and_needs_no_more_imports(model, data, tmp_path):
    program = f"""
import sys
from {MODULE} import main
from trainyard_agent.in_rank.warm_parent import _hazard
from trainyard_trainers.loop import program
assert _hazard() is None, _hazard()
before, leave = set(sys.modules), program._exit
program._exit = lambda code: (print("imported:", *sorted(set(sys.modules) - before)), leave(code))
main()
"""
    flags = ["--model", model, "--data", data, "--output", tmp_path, "--max-steps", "1"]
    ended = subprocess.run([sys.executable, "-c", program, *flags], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    imported = ended.stdout.partition("imported:")[2].split()
    assert [name for name in imported if name.startswith(("torch", "transformers", "tensorboard", "numpy"))] == []
