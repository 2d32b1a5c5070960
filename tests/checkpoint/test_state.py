"""What a checkpoint can hold, and the API on one rank with no process group."""

import functools
import gc
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
from argparse import Namespace
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
import torch

from tests.checkpoint.runs import committed, stored
from tests.storage.failures import fails
from trainyard_checkpoint import Checkpointer, Settings, checkpointer, load
from trainyard_checkpoint.saving import collector
from trainyard_checkpoint.saving.staging import StagedState
from trainyard_checkpoint.saving.writer import Writer
from trainyard_checkpoint.state import shards
from trainyard_checkpoint.storage import errors

in_a_folder = pytest.mark.parametrize("uri", ["folder"], indirect=True)


def opened(folder, state, **options):
    checkpoints = Checkpointer(state, settings=Settings(folder), **options)
    return checkpoints, checkpoints.restore()


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def train(folder, steps):
        for seed in (torch.manual_seed, random.seed, np.random.seed):
            seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
        optimizer = torch.optim.AdamW(model.parameters())
        scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5])
        checkpoints, start = opened(folder, {"model": model, "optimizer": optimizer, "scheduler": scheduler})
        for _ in range(start, steps):
            optimizer.zero_grad()
            model(torch.randn(4, 3) * random.random() + np.random.normal()).square().sum().backward()
            optimizer.step()
            scheduler.step()
        checkpoints.save(steps)
        checkpoints.close()
        return start, model.state_dict()

    train(tmp_path, 3)
    start, weights = train(tmp_path, 8)
    assert start == 3
    torch.testing.assert_close(weights, train(None, 8)[1], rtol=0, atol=0)


def test_values_come_back_as_they_were(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "PIECE_BYTES", 24)
    plain = {1: (None, True, 2**70), "1.5": [float("inf"), "é", b"\0", {3}], "none": {}, (1, 2): np.float32(0.1)}
    tensors = {
        "transposed": torch.randn(7, 3, 5).transpose(0, 2),
        "half": torch.randn(1, 31).bfloat16(),
        "mask": torch.tensor([True, False, True]),
        "scalar": torch.tensor(3),
        "empty": torch.ones(0, 4),
        "array": np.arange(6).reshape(2, 3),
    }
    checkpoints, _ = opened(tmp_path, {"plain": plain, "tensors": tensors})
    checkpoints.save(0)
    checkpoints.close()
    loaded = {"plain": {}, "tensors": {}}
    opened(tmp_path, loaded)[0].close()
    assert repr(loaded["plain"]) == repr(plain)
    torch.testing.assert_close(loaded["tensors"], tensors, rtol=0, atol=0)


def test_what_cannot_be_saved_is_named_before_training(tmp_path):
    with fails("CheckpointStateInvalid", "extra/call is a builtin_function"):
        opened(tmp_path, {"extra": {"call": print}})
    with fails("CheckpointStateInvalid", "epoch is a int"):
        opened(tmp_path, {"epoch": 3})


@pytest.mark.parametrize("value", [float("nan"), float("-inf")])
def test_a_state_that_is_not_finite_can_be_refused(tmp_path, value):
    checkpoints, _ = opened(tmp_path, {"extra": {"moment": torch.tensor([1, value, 2])}}, require_finite=True)
    with fails("NonFiniteLoss", "extra/moment"):
        checkpoints.save(1)
    checkpoints.close()
    assert stored(tmp_path) == {}


@in_a_folder
def test_training_goes_on_while_a_copy_is_written(attempt, uri, monkeypatch):
    run, allowed, write = attempt(every_steps=2), threading.Event(), StagedState.write
    monkeypatch.setattr(StagedState, "write", lambda *arguments: allowed.wait() and write(*arguments))
    for step in (1, 2, 3):
        run.model.weight.fill_(step)
        run.checkpoints.step(step)
    assert committed(uri) == []
    allowed.set()
    run.checkpoints.close()
    assert attempt(number=2).start == 2


@in_a_folder
@pytest.mark.parametrize(
    ("settings", "saved"), [({}, [9, 5]), ({"every_seconds": 550}, [8]), ({"every_steps": 6}, [6])]
)
def test_saves_come_when_due(attempt, uri, monkeypatch, settings, saved):
    class Clock:
        now = 0
        monotonic = staticmethod(lambda: Clock.now)

    monkeypatch.setattr(checkpointer, "time", Clock)
    run = attempt(**settings)
    for step in range(1, 11):
        Clock.now = {4: 300, 7: 599, 8: 600}.get(step, Clock.now)
        run.checkpoints.step(step)
        run.checkpoints.wait()
    assert committed(uri) == saved


@in_a_folder
def test_storage_that_is_away_costs_a_regular_save_but_not_the_run(attempt, uri, told, monkeypatch):
    def away(*_):
        raise errors.unreachable("the volume", "no answer")

    run = attempt(every_steps=1)
    with monkeypatch.context() as outage:
        outage.setattr(StagedState, "write", away)
        run.checkpoints.step(1)
        with fails("StorageUnreachable", retry=True):
            run.checkpoints.save(1)
    run.checkpoints.step(2)
    run.checkpoints.close()
    assert (committed(uri), "step 1 was not saved" in told()["warnings"]["CheckpointNotSaved"]) == ([2], True)


@in_a_folder
def test_a_sigterm_after_the_last_step_is_not_swallowed(attempt):
    before, run = signal.getsignal(signal.SIGTERM), attempt()
    signal.raise_signal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        run.checkpoints.close()
    assert signal.getsignal(signal.SIGTERM) == before


def test_with_no_uri_nothing_happens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_EVERY_STEPS", "1")
    handler, checkpoints = signal.getsignal(signal.SIGTERM), Checkpointer({"model": torch.nn.Linear(1, 1)})
    assert checkpoints.restore() == 0
    checkpoints.step(1)
    checkpoints.save(1)
    assert (signal.getsignal(signal.SIGTERM), os.listdir()) == (handler, [])
    checkpoints.close()


@pytest.mark.parametrize(("name", "value"), [("KEEP", "0"), ("EVERY_STEPS", "often"), ("RESUME", "any")])
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"TRAINYARD_CHECKPOINT_{name}", value)
    with fails("InvalidParameters", value):
        Settings.from_environment()


def test_torch_is_all_that_a_folder_needs(tmp_path):
    code = (
        "import sys; sys.modules.update(numpy=None, boto3=None, pydantic=None)\n"
        "import torch; from trainyard_checkpoint import Checkpointer, Settings\n"
        "for step in (0, 1):\n"
        "    checkpoints = Checkpointer({'model': torch.nn.Linear(2, 2)}, settings=Settings(sys.argv[1]))\n"
        "    assert checkpoints.restore() == step; checkpoints.save(step + 1); checkpoints.close()"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def saved(folder, state):
    checkpoints, _ = opened(folder, state)
    checkpoints.save(1)
    checkpoints.close()


def test_paths_types_and_arguments_come_back_as_they_were(tmp_path):
    config = {
        "out": Path("out/é"),
        "key": PurePosixPath("a/b"),
        "types": [torch.bfloat16, np.dtype("float16"), torch.device("cuda:1")],
        "args": Namespace(rate=0.1, data=Path("/data")),
    }
    saved(tmp_path, {"config": config, "args": config["args"]})
    loaded = {"config": {}, "args": Namespace(rate=5)}
    opened(tmp_path, loaded)[0].close()
    assert repr(loaded) == repr({"config": config, "args": config["args"]})


def test_generators_are_set_where_the_program_holds_them(tmp_path):
    def state(*generators):
        return {"alone": generators[0], "inside": {"one": generators[1], "several": [generators[2]]}}

    before, after = [torch.Generator().manual_seed(seed) for seed in range(3)], [torch.Generator() for _ in range(3)]
    for generator in before:
        torch.rand(5, generator=generator)
    saved(tmp_path, state(*before))
    opened(tmp_path, state(*after))[0].close()
    assert [torch.rand((), generator=one) for one in after] == [torch.rand((), generator=one) for one in before]


class Holder(torch.nn.Module):
    """Its attribute has the name that DataParallel gives to what it wraps."""

    def __init__(self, module):
        super().__init__()
        self.module = module


def blocks(wrap):
    inner = torch.nn.Sequential(torch.nn.utils.spectral_norm(torch.nn.Linear(2, 2)), torch.nn.BatchNorm1d(2))
    return wrap(torch.nn.Sequential(wrap(Holder(wrap(inner))), torch.nn.Linear(2, 1)))


@pytest.mark.parametrize("wrap", [functools.partial(torch.compile, backend="eager"), torch.nn.DataParallel])
@pytest.mark.parametrize("saved_wrapped", [True, False])
def test_a_model_with_wrapped_blocks_loads_plain_and_the_reverse(tmp_path, wrap, saved_wrapped):
    plain, wrapped = blocks(lambda module: module), blocks(wrap)
    first, second = (wrapped, plain) if saved_wrapped else (plain, wrapped)
    saved(tmp_path, {"model": first})
    opened(tmp_path, {"model": second})[0].close()
    torch.testing.assert_close(list(second.state_dict().values()), list(first.state_dict().values()), rtol=0, atol=0)
    loaded, expected = load(tmp_path)["model"], plain.state_dict()
    assert (list(loaded), loaded._metadata) == (list(expected), expected._metadata)


def test_no_collection_of_the_whole_process_interrupts_the_staging(tmp_path, monkeypatch):
    checkpoints, _ = opened(tmp_path, {"many": {index: torch.ones(1) for index in range(2000)}})
    collections = []
    monkeypatch.setattr(Writer, "start", lambda *_: None)
    gc.callbacks.append(lambda phase, _: collections.append(phase))
    try:
        checkpoints.save(1)
    finally:
        gc.callbacks.pop()
    checkpoints.close()
    assert (collections.count("start") <= 2, gc.isenabled()) == (True, True)


def test_a_worker_that_is_forked_during_the_staging_collects_its_garbage():
    worker = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not gc.isenabled()))
    with collector.paused():
        worker.start()
    worker.join()
    assert worker.exitcode == 0
