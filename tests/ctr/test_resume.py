"""dlrm and dcn stopped and started again."""

import functools
import os
import re
import shutil
import signal
import sys
import threading

import pytest

from tests.checkpoint.runs import succeeded
from tests.ctr.runs import assert_same, failure, model_files
from tests.trainers.ranks import trainer
from trainyard_checkpoint import checkpointer
from trainyard_checkpoint.saving import votes


def signalled(number, rank, step, *arguments, module):
    """The trainer, with a signal that reaches one rank once the saves before that step are committed."""
    from trainyard_trainers.clicks.training.workload import Clicks

    votes.PERIOD_SECONDS = 0  # as with slow steps
    take = Clicks.step

    def interrupted(self, batch):
        if batch.after.step == step:
            for thread in threading.enumerate():
                if thread.name == "checkpoint":
                    thread.join()
            if int(os.environ.get("RANK", "0")) == rank:
                signal.raise_signal(number)
        return take(self, batch)

    Clicks.step = interrupted
    trainer(*arguments, module=module)


@pytest.mark.parametrize(("name", "size"), [("dlrm", 2), ("dcn", 3)])
def test_an_interrupted_run_ends_with_the_same_bits(launch, tmp_path, monkeypatch, name, size):
    run = functools.partial(launch, name, size, maxSteps=12, evalEvery=4)
    unbroken = model_files(run())
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", str(tmp_path))
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_EVERY_STEPS", "4")
    succeeded(run(program=functools.partial(signalled, signal.SIGTERM, 1, 1)), 143)
    assert run(program=functools.partial(signalled, signal.SIGKILL, 1, 10))[0].note["resumed"]["step"] == 2
    ranks = run()
    assert ranks[0].note["resumed"]["step"] == 8
    assert_same(model_files(ranks), unbroken)


def test_another_size_goes_on_with_the_same_samples_and_dropout(launch, tmp_path, monkeypatch):
    unbroken = model_files(launch("dcn", 1, maxSteps=7))
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", str(tmp_path))
    succeeded(launch("dcn", 2, maxSteps=2))
    assert succeeded(launch("dcn", 1, maxSteps=4, evalEvery=1))[0].note["resumed"]["step"] == 2
    ranks = launch("dcn", 3, maxSteps=7)
    assert ranks[0].note["resumed"]["step"] == 4
    assert_same(model_files(ranks), unbroken, 1e-6)
    assert "dropout is 0.5 there" in failure(launch("dcn", 1, maxSteps=8, dropout=0.1))


def resized(staying, step, *arguments, module):
    """The trainer with a pod for each rank, asked at that step to go on with so many ranks."""
    rank = int(os.environ["RANK"])
    os.environ["TRAINYARD_MEMORY"] += f"/{rank}"
    checkpointer.stays_in_resize = lambda: rank < staying
    signalled(signal.SIGTERM, 0, step, *arguments, module=module)


def test_sharded_tables_go_through_resizes_in_memory_and_end_as_at_one_size(launch, tmp_path, monkeypatch):
    run = functools.partial(launch, "dlrm", maxSteps=12, globalBatchSize=500)
    unbroken = model_files(run(1))
    variables = {"CHECKPOINT_URI": tmp_path / "run", "MEMORY": tmp_path / "pods", "JOB_UID": "uid"}
    for name, value in variables.items():
        monkeypatch.setenv(f"TRAINYARD_{name}", str(value))
    for attempt, (size, staying, step) in enumerate([(4, 2, 3), (2, 3, 7), (3, 3, 99)], start=1):
        monkeypatch.setenv("TRAINYARD_ATTEMPT", str(attempt))
        ranks = succeeded(run(size, program=functools.partial(resized, staying, step)), 143 if attempt < 3 else 0)
        for leaver in range(staying, size):
            shutil.rmtree(tmp_path / "pods" / str(leaver))
        assert attempt == 1 or ranks[0].note["resumed"] == {"uri": "memory", "step": 4 * attempt - 4, "job": None}
    assert_same(model_files(ranks), unbroken, 1e-6)


def naming_imports(*arguments, module):
    class Finder:
        def find_spec(self, name, *_):
            print("imports", name, flush=True)

    sys.meta_path.insert(0, Finder())
    trainer(*arguments, module=module)


def test_a_forked_rank_resumes_from_s3_without_importing_more(launch, bucket, monkeypatch):
    unbroken = model_files(launch("dlrm", 2, maxSteps=2))
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", f"s3://{bucket}/run")
    succeeded(launch("dlrm", 2, maxSteps=1))
    ranks = launch("dlrm", 2, maxSteps=2, program=naming_imports)
    assert_same(model_files(ranks), unbroken)
    lines = ranks[0].log.partition("step 2/2")[0].splitlines()
    assert [line for line in lines if re.match("imports (torch|boto|num|pyarrow|fbgemm)", line)] == []
