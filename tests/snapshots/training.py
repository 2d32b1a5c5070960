"""Real ranks in make-believe pods, which train a model that has everything that makes a snapshot hard."""

import contextlib
import hashlib
import os
import re
import shutil
import signal
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer

import trainyard_agent
from trainyard_checkpoint import Checkpointer, Settings
from trainyard_checkpoint.memory import copying
from trainyard_checkpoint.memory.budget import Budget
from trainyard_checkpoint.memory.segments import Segment
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.saving import votes
from trainyard_checkpoint.saving.writer import Writer
from trainyard_checkpoint.state import shards
from trainyard_trainers.loop.group import join
from trainyard_trainers.loop.replicas import replicate

MOMENTS = ("forward", "mid-copy", "before the seal", "mid-transfer", "optimizer", "after the step")
WHOLE = "once the last step's snapshot is whole"


@dataclass(frozen=True)
class Plan:
    root: Path
    pods: str = "ab"
    """Each rank's pod, as a letter."""
    kind: str = "ddp"
    attempt: int = 1
    steps: int = 12
    kill: tuple | None = None
    """The rank, the step and the moment."""
    every_steps: int | None = None
    saves_hang: bool = False
    since: int = 1
    uid: str = "uid"
    spare: int | None = None
    meddle: object = None
    """A function of the model and the step, which runs at the start of each step."""


class Network(torch.nn.Module):
    def __init__(self, max_norm):
        super().__init__()
        self.table = torch.nn.Embedding(64, 16, max_norm=max_norm)
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(16, 96), torch.nn.BatchNorm1d(96), torch.nn.Dropout(0.2), torch.nn.Linear(96, 8)
        )

    def forward(self, rows):
        return self.layers(self.table(rows))


def build(kind):
    """Return the state, and the model to call."""
    torch.manual_seed(0)
    model = Network(max_norm=3.0 if kind in ("ddp", "zero") else None)
    called, state = model, {}
    if kind == "fully_shard":
        fully_shard(model)
    elif kind == "fsdp":
        model = called = FullyShardedDataParallel(model, device_id=torch.device("cpu"), use_orig_params=True)
    else:
        state["average"] = torch.optim.swa_utils.AveragedModel(model)
        called = replicate(model, torch.arange(4)) if dist.get_world_size() > 1 else model
    if kind == "zero":
        optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam, lr=0.05)
    else:
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.05, fused=True)
    return {"model": model, "optimizer": optimizer, "own": {"sum": torch.zeros(3), "steps": []}, **state}, called


def arm(plan, rank):
    """Return a function that notes the step and the moment, and dies at the planned ones."""
    now, forward_done = [0], threading.Event()

    def at(moment, step=None):
        now[0] = step or now[0]
        if moment in ("forward", "end", "optimizer"):
            forward_done.clear() if moment == "optimizer" else forward_done.set()
        if plan.kill and plan.kill[0] == rank and now[0] >= plan.kill[1] and moment == plan.kill[2]:
            os.kill(os.getpid(), signal.SIGKILL)

    copy, seal, exchange = copying._copy, Segment.seal, Ranks.exchange

    def copy_in_halves(pairs):
        if late := threading.current_thread().name == "snapshot":
            assert not pairs or forward_done.wait(60)  # as late as can be, so that any early change is copied
        copy(pairs[::2])
        if late:
            at("mid-copy")
        copy(pairs[1::2])

    def exchange_in_halves(ranks, sends, receives):
        exchange(ranks, sends[::2], receives[::2]) if len(sends) == len(receives) == 2 else None
        if len(sends) > 1 and threading.current_thread().name == "snapshot":
            at("mid-transfer")
        exchange(ranks, *((sends[1::2], receives[1::2]) if len(sends) == len(receives) == 2 else (sends, receives)))

    copying._copy, Segment.seal = copy_in_halves, lambda *arguments: (at("before the seal"), seal(*arguments))
    if plan.kill and plan.kill[2] == "mid-transfer":
        Ranks.exchange = exchange_in_halves
    return at


def train(plan):
    rank = join().rank
    os.environ.update(TRAINYARD_JOB_UID=plan.uid, TRAINYARD_ATTEMPT=str(plan.attempt))
    if plan.since:
        pod = plan.pods[rank]
        os.environ.update(TRAINYARD_MEMORY=str(plan.root / pod), TRAINYARD_MEMORY_SINCE=str(plan.since))
    if plan.spare is not None:
        trainyard_agent.spare_memory = lambda: plan.spare
    if plan.saves_hang:
        Writer._save = lambda *_: threading.Event().wait()
    Budget.allows, votes.PERIOD_SECONDS, shards.PIECE_BYTES = lambda *_: True, 0, 2048
    at, (state, called) = arm(plan, rank), build(plan.kind)
    model, optimizer = state["model"], state["optimizer"]
    torch.manual_seed(rank)
    checkpoints = Checkpointer(state, settings=Settings(str(plan.root / "run"), every_steps=plan.every_steps))
    print("start", start := checkpoints.restore(), flush=True)
    for step in range(start + 1, plan.steps + 1):
        if plan.meddle:
            plan.meddle(model, step)
        for last in (False, True):
            with contextlib.nullcontext() if last or not hasattr(called, "no_sync") else called.no_sync():
                # Without a sync, max_norm would make the ranks' tables differ unless all look up the same rows.
                rows = torch.randperm(64, generator=torch.Generator().manual_seed(2 * step + last))[:8]
                loss = (called(rows) - torch.randn(8, 8)).square().mean()
                at("forward", step)
                if plan.kill and plan.kill[1:] == (step, WHOLE):
                    checkpoints._claim.snapshots.wait()
                    at(WHOLE)
                loss.backward()
        optimizer.step()
        at("optimizer")
        optimizer.zero_grad()
        if "average" in state:
            state["average"].update_parameters(model)
        state["own"]["sum"] += loss.detach()
        state["own"]["steps"].append(step)
        print("done", step, flush=True)
        checkpoints.step(step)
        at("after the step")
    at("end")
    assert state["own"]["steps"] == list(range(1, plan.steps + 1))
    print("result", digest(checkpoints), flush=True)
    checkpoints.close()


def digest(checkpoints):
    found = hashlib.sha256()
    for path, tensor in sorted(checkpoints._state.capture().tensors.items()):
        for shard in shards.local_shards(path, tensor):
            data = shard.data.contiguous()
            found.update(shards.memory(data))
    return found.hexdigest()


class Job:
    def __init__(self, spawn, plan):
        self._spawn, self.plan, self.ranks = spawn, plan, []

    def run(self, **changes):
        """Run the next attempt, and return the step that it started from."""
        self.ranks = self._spawn(len(self.plan.pods), train, replace(self.plan, **changes))
        self.plan = replace(self.plan, attempt=self.plan.attempt + 1)
        starts = {int(found[1]) for rank in self.ranks if (found := re.search(r"start (\d+)", rank.log))}
        assert len(starts) == 1, self.log
        return starts.pop()

    def lose(self, pods):
        for pod in pods:
            shutil.rmtree(self.plan.root / pod, ignore_errors=True)

    def unbroken(self):
        job = Job(self._spawn, replace(self.plan, root=self.plan.root / "unbroken", since=0))
        job.run()
        return job.results

    @property
    def log(self):
        return "\n".join(rank.log for rank in self.ranks)

    @property
    def reached(self):
        return max(map(int, re.findall(r"done (\d+)", self.log)))

    @property
    def results(self):
        assert [rank.code for rank in self.ranks] == [0] * len(self.ranks), self.log
        return re.findall(r"result (\w+)", self.log)

    @property
    def warnings(self):
        return self.ranks[0].note["warnings"]


@pytest.fixture
def job(spawn, tmp_path):
    return lambda **plan: Job(spawn, Plan(tmp_path, **plan))
