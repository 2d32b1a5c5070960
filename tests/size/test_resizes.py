"""Real ranks go through resizes from memory alone, and their losses are a fixed-size run's."""

import os
import re
import shutil
import signal
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer

from trainyard_checkpoint import Batches, Checkpointer, Settings, checkpointer
from trainyard_checkpoint.memory.budget import Budget
from trainyard_checkpoint.saving import votes
from trainyard_trainers.loop.group import join

ROWS, STEPS = 37, 16  # an epoch's last step has one row


@dataclass(frozen=True)
class Plan:
    root: Path
    kind: str
    pods: str
    """Each rank's pod, as a letter."""
    attempt: int = 1
    stop_at: int | None = None
    staying: str | None = None
    """The pods that stay in a planned resize. Without them, the stop is a kill."""
    per_rank: bool = False


def train(plan):
    group = join()
    pod = plan.pods[group.rank]
    os.environ.update(TRAINYARD_JOB_UID="uid", TRAINYARD_ATTEMPT=str(plan.attempt))
    os.environ.update(TRAINYARD_MEMORY=str(plan.root / pod), TRAINYARD_MEMORY_SINCE="1", RANK=str(group.rank))
    Budget.allows, votes.PERIOD_SECONDS = lambda *_: True, 0
    checkpointer.stays_in_resize = lambda: pod in plan.staying if plan.staying else None
    torch.manual_seed(0)
    data, model = (
        torch.randn(ROWS, 9),
        torch.nn.Sequential(torch.nn.Linear(8, 21), torch.nn.Tanh(), torch.nn.Linear(21, 1)),
    )
    model = fully_shard(model) if plan.kind == "fully_shard" else torch.nn.parallel.DistributedDataParallel(model)
    if plan.kind == "zero":
        optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam, lr=0.02)
    else:
        optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    batches, own = Batches(ROWS, global_batch=12, micro_batch=2), {"sum": torch.tensor(group.rank * plan.per_rank)}
    state = {"model": model, "optimizer": optimizer, "batches": batches, "own": own}
    checkpoints = Checkpointer(state, settings=Settings(str(plan.root / "run")))
    checkpoints.restore()
    for step in batches.steps(max_steps=STEPS):
        total = 0
        for part in step.micro_batches:
            loss = (model(data[part.rows, :8]) - data[part.rows, 8:]).square().mean() * part.weight
            loss.backward()
            total += loss.nan_to_num().item() / group.size
        optimizer.step(), optimizer.zero_grad()
        rows = sorted(torch.cat(group.gather(torch.cat([part.rows for part in step.micro_batches]))).tolist())
        print("step", step.number, group.sum(total)[0], rows, flush=True)
        if step.number == plan.stop_at:
            os.kill(os.getpid(), signal.SIGTERM if plan.staying else signal.SIGKILL)
        checkpoints.step(step.number)
    checkpoints.close()


class Job:
    def __init__(self, spawn, plan):
        self._spawn, self.plan, self.steps = spawn, plan, []

    def run(self, pods, **more):
        """Run an attempt in these pods, after the others have gone. Return the first rank."""
        for pod in set("abcdefgh") - set(pods):
            shutil.rmtree(self.plan.root / pod, ignore_errors=True)
        ranks = self._spawn(len(pods), train, replace(self.plan, pods=pods, **more))
        self.plan = replace(self.plan, attempt=self.plan.attempt + 1)
        steps = re.findall(r"step (\d+) (\S+) (\[.*\])", ranks[0].log)
        assert steps, "\n".join(rank.log for rank in ranks)
        self.steps += steps
        return ranks[0]

    def is_like_a_fixed_run(self):
        fixed = Job(self._spawn, replace(self.plan, root=self.plan.root / "fixed"))
        fixed.run("a")
        expected = {number: (pytest.approx(float(loss), rel=1e-4), rows) for number, loss, rows in fixed.steps}
        assert [(float(loss), rows) for _, loss, rows in self.steps] == [expected[number] for number, *_ in self.steps]
        return {number for number, *_ in self.steps} == expected.keys()


@pytest.fixture
def job(spawn, tmp_path):
    return lambda kind, **more: Job(spawn, Plan(tmp_path, kind, "", **more))


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("ddp", ["abcd", "ab", "abe"]),
        ("fully_shard", ["abcd", "ab", "abe"]),
        pytest.param("zero", ["abcd", "ab", "abe"], marks=pytest.mark.slow),
        pytest.param("fully_shard", ["aabb", "aa", "aacc"], marks=pytest.mark.slow),
        ("zero", ["a", "ab", "a"]),
    ],
)
def test_planned_resizes_lose_no_step_and_need_no_storage(job, kind, sizes):
    run = job(kind)
    run.run(sizes[0], stop_at=4, staying=sizes[1])
    for rank in (run.run(sizes[1], stop_at=9, staying=sizes[2]), run.run(sizes[2])):
        assert (rank.note["resumed"]["uri"], rank.note["warnings"]) == ("memory", {})
    assert (len(run.steps), list(run.plan.root.glob("run/checkpoints/step-*"))) == (STEPS, [])
    assert run.is_like_a_fixed_run()


@pytest.mark.parametrize(
    ("kind", "survivors"),
    [("ddp", "db"), ("fully_shard", "dbc"), pytest.param("zero", "ac", marks=pytest.mark.slow)],
)
def test_the_survivors_of_a_loss_go_on_from_memory(job, kind, survivors):
    run = job(kind)
    run.run("abcd", stop_at=7)
    assert run.run(survivors).note["resumed"] in [{"uri": "memory", "step": step, "job": None} for step in (5, 6)]
    assert run.is_like_a_fixed_run()


def test_a_shard_that_is_lost_with_both_its_holders_sends_the_job_to_storage(job):
    run = job("fully_shard")
    run.run("abcd", stop_at=7)
    assert "going back to storage: no pod has rank-2" in run.run("ab").note["warnings"]["SnapshotLost"]
    assert run.is_like_a_fixed_run()


def test_state_that_differs_between_ranks_is_warned_of(job):
    run = job("ddp", per_rank=True)
    run.run("abc", stop_at=4, staying="ab")
    assert "rank 0's state of own," in run.run("ab").note["warnings"]["CheckpointRanksChanged"]
