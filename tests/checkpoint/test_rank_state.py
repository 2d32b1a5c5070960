"""State that differs between ranks, on real ranks."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.distributed.optim import ZeroRedundancyOptimizer
from torchdata.stateful_dataloader import StatefulDataLoader

from tests.checkpoint.runs import stored, succeeded
from tests.storage.failures import fails
from trainyard_checkpoint import Checkpointer, Settings, load
from trainyard_checkpoint.format.manifest import Manifest
from trainyard_trainers.loop.group import join


def warnings_of(ranks):
    return succeeded(ranks)[0].note.get("warnings", {})


def state_of(rank):
    model = nn.BatchNorm1d(2)
    model.running_mean.fill_(rank)
    reader = {
        "offset": 100 * rank,
        f"file-{rank}": 1,
        "left": torch.arange(rank + 1),
        "mask": torch.ones(2) * (rank > 0),
    }
    same = {"names": {"a", "b", "c"}, "best": float("nan"), "table": torch.ones(3)}
    return {"model": model, "reader": reader, "same": same, "noise": torch.Generator().manual_seed(rank)}


def seen(state):
    return repr([state["model"].running_mean, state["reader"], state["noise"].initial_seed()])


def save_own(uri, parts):
    state = state_of(join().rank)
    checkpoints = Checkpointer({name: state[name] for name in parts}, settings=Settings(uri))
    checkpoints.restore()
    checkpoints.save(1)
    checkpoints.close()


def resume_as(uri, ranks):
    """Each rank expects the state of the one that `ranks` names for it."""
    rank = join().rank
    state = state_of(7 + rank) | {"reader": {}}
    checkpoints = Checkpointer(state, settings=Settings(uri))
    assert checkpoints.restore() == 1
    checkpoints.close()
    assert seen(state) == seen(state_of(ranks[rank]))


def test_each_rank_gets_its_own_back_and_at_another_size_rank_0s(spawn, tmp_path):
    succeeded(spawn(3, save_own, tmp_path, list(state_of(0))))
    manifest = Manifest.read(stored(tmp_path)[1])
    assert [path for path in manifest.tensors if path.startswith("/rank/1/")] == [
        "/rank/1/model/running_mean",
        "/rank/1/reader/left",
        "/rank/1/reader/mask",
    ]
    assert warnings_of(spawn(3, resume_as, tmp_path, [0, 1, 2])) == {}
    [(reason, message)] = warnings_of(spawn(2, resume_as, tmp_path, [0, 0])).items()
    assert (reason, "rank 0's state of reader, noise, and" in message) == ("CheckpointRanksChanged", True)
    assert repr(load(tmp_path, ["reader"])) == repr({"reader": state_of(0)["reader"]})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "parts", "warned"), [((2, 1), ["model", "same"], False), ((1, 2), ["model", "same", "reader"], True)]
)
def test_only_parts_that_differ_by_more_than_buffers_are_warned_of(spawn, tmp_path, sizes, parts, warned):
    succeeded(spawn(sizes[0], save_own, tmp_path, parts))
    message = warnings_of(spawn(sizes[1], save_own, tmp_path, parts)).get("CheckpointRanksChanged", "")
    assert ("state of reader, and" in message, bool(message)) == (warned, warned)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 7), nn.LayerNorm(7), nn.Tanh(), nn.Linear(7, 2))


def zero():
    model = network()
    groups = [{"params": list(model[:2].parameters())}, {"params": list(model[2:].parameters()), "lr": 0.05}]
    return model, ZeroRedundancyOptimizer(groups, torch.optim.AdamW, lr=0.1)


def older_fsdp(use_orig_params=False):
    options = {"device_id": torch.device("cpu"), "auto_wrap_policy": ModuleWrapPolicy([nn.Linear])}
    model = FullyShardedDataParallel(network(), use_orig_params=use_orig_params, **options)
    return model, torch.optim.AdamW(model.parameters(), lr=0.1)


def older_fsdp_with_own_parameters():
    return older_fsdp(use_orig_params=True)


def train(uri, build, start, result):
    """Train to step 5, and save step 3. All ranks have one batch, so that any number of them computes the same."""
    leads, (model, optimizer) = join().leads, build()
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
    state = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
    checkpoints = Checkpointer(state, settings=Settings(uri, every_steps=3))
    assert checkpoints.restore() == start
    for step in range(start + 1, 6):
        optimizer.zero_grad()
        model(torch.arange(10.0).view(2, 5).mul(step).sin()).square().sum().backward()
        optimizer.step()
        scheduler.step()
        checkpoints.step(step)
    checkpoints.close()
    weights = model.state_dict()
    if leads:
        torch.save(weights, result)
    dist.barrier()


@pytest.mark.parametrize("size", [3, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "build",
    [zero, *(pytest.param(build, marks=pytest.mark.slow) for build in (older_fsdp, older_fsdp_with_own_parameters))],
)
def test_a_sharded_optimizer_resumes_at_any_size(spawn, tmp_path, build, size):
    unbroken, resumed = tmp_path / "unbroken", tmp_path / "resumed"
    succeeded(spawn(2, train, tmp_path, build, 0, unbroken))
    for ranks, tolerance in [(2, 0), (size, 1e-5)]:
        assert warnings_of(spawn(ranks, train, tmp_path, build, 3, resumed)) == {}
        torch.testing.assert_close(torch.load(resumed), torch.load(unbroken), rtol=0, atol=tolerance)
    model, parts = network(), load(tmp_path, ["model", "optimizer"])
    model.load_state_dict(parts["model"])
    assert sorted(state["exp_avg"].shape for state in parts["optimizer"]["state"].values()) == sorted(
        parameter.shape for parameter in model.parameters()
    )


def save_and_restore_moments(uri, use_orig_params):
    def opened(model, optimizer):
        checkpoints = Checkpointer({"optimizer": optimizer}, settings=Settings(uri))
        if not checkpoints.restore():
            model(torch.ones(5)).sum().backward()
            optimizer.step()
            checkpoints.save(1)
        checkpoints.close()
        return optimizer.state_dict()["state"]

    join()
    torch.testing.assert_close(opened(*older_fsdp(use_orig_params)), opened(*older_fsdp(use_orig_params)))


@pytest.mark.slow
@pytest.mark.parametrize("use_orig_params", [False, True])
def test_an_older_fsdp_optimizer_without_its_model_is_kept_for_each_rank(spawn, tmp_path, use_orig_params):
    succeeded(spawn(2, save_and_restore_moments, tmp_path, use_orig_params))


def test_state_that_was_saved_by_name_is_not_paired_by_order(tmp_path):
    model = nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters())
    by_name = {"state": {}, "param_groups": [optimizer.param_groups[0] | {"params": ["bias", "weight"]}]}
    optimizer.state_dict = lambda: by_name
    checkpoints = Checkpointer({"optimizer": optimizer}, settings=Settings(tmp_path))
    checkpoints.restore()
    checkpoints.save(1)
    checkpoints.close()
    with fails("CheckpointMismatch", "by the parameters' names"):
        Checkpointer({"optimizer": torch.optim.SGD(model.parameters())}, settings=Settings(tmp_path)).restore()


def read(uri, workers, steps):
    """Print each step's batch, and a number from torch's generator, as dropout would draw."""
    rank = join().rank
    torch.manual_seed(rank)
    options = {"num_workers": workers, "multiprocessing_context": "fork" if workers else None}
    loader = StatefulDataLoader(range(100 * rank, 100 * rank + 8), batch_size=2, shuffle=True, **options)
    checkpoints = Checkpointer({"loader": loader}, settings=Settings(uri))
    step = checkpoints.restore()
    while step < steps:
        for batch in loader:
            step += 1
            print("step", step, batch.tolist(), torch.rand(()).item(), flush=True)
            if step == steps:
                break
    checkpoints.save(step)
    checkpoints.close()


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_goes_on_as_if_unbroken(spawn, tmp_path, workers):
    def steps(*runs):
        logs = zip(*(succeeded(spawn(2, read, uri, workers, last)) for uri, last in runs), strict=True)
        return [[line for run in rank for line in run.log.splitlines() if line.startswith("step")] for rank in logs]

    unbroken = steps((None, 10))
    assert [len(lines) for lines in unbroken] == [10, 10]
    assert steps((tmp_path, 3), (tmp_path, 8), (tmp_path, 10)) == unbroken
    assert "state of loader" in warnings_of(spawn(1, read, tmp_path, workers, 10))["CheckpointRanksChanged"]
