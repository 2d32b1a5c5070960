"""Several real ranks: agreeing, dying, and sharded state."""

import datetime
import functools
import os
import signal
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.distributed._shard import sharded_tensor
from torch.distributed.fsdp import fully_shard

from tests.checkpoint.runs import committed, stored, succeeded
from trainyard_agent import JobError, report_failure
from trainyard_checkpoint import Checkpointer, Settings
from trainyard_checkpoint.format.manifest import Manifest
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.saving import votes
from trainyard_checkpoint.saving.staging import StagedState
from trainyard_checkpoint.state import shards
from trainyard_checkpoint.storage import s3
from trainyard_trainers.loop.group import join


def count(uri, steps, settings, fault=None, period=0):
    """Every weight is the number of steps done."""
    rank, state = join().rank, {"weights": torch.zeros(3 << 20)}
    shards.PIECE_BYTES, s3.PART_BYTES, votes.PERIOD_SECONDS = 1 << 20, 5 << 20, period
    checkpoints = Checkpointer({"state": state}, settings=Settings(uri, **settings))
    try:
        start = checkpoints.restore()
        assert state["weights"].eq(start).all()
        print("start", start, flush=True)
        for step in range(start + 1, steps + 1):
            dist.barrier()
            state["weights"] += 1
            if fault:
                fault(rank, step, checkpoints)
            checkpoints.step(step)
        checkpoints.close()
    except JobError as error:
        report_failure(error)
        raise


def starts(ranks):
    return [int(rank.log.partition("start ")[2].split()[0]) for rank in succeeded(ranks)]


def terminate_one(rank, step, _):
    if (rank, step) == (2, 5):
        signal.raise_signal(signal.SIGTERM)


def terminate_each_in_turn(rank, step, _):
    if step == 5 + rank:
        signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize("fault", [terminate_one, terminate_each_in_turn])
def test_on_sigterm_all_ranks_save_the_next_step_and_exit(spawn, tmp_path, fault):
    ranks = succeeded(spawn(3, count, tmp_path, 50, {}, fault), 143)
    assert (committed(tmp_path), ranks[0].note["checkpoint"]["step"]) == ([6], 6)
    assert starts(spawn(2, count, tmp_path, 7, {})) == [6, 6]


def test_fast_steps_share_a_vote(spawn, tmp_path):
    succeeded(spawn(3, count, tmp_path, 50, {}, terminate_one, 3600), 143)
    assert committed(tmp_path) == [votes.MAX_STRIDE + 2]


def die_in_mid_upload(rank, step, checkpoints):
    if step == 4:
        checkpoints.wait()
    if (rank, step) == (1, 4):
        memory, write, sent = shards.memory, StagedState.write, []

        def deadly(tensor):
            sent.append(tensor.nbytes)
            if sum(sent) > s3.PART_BYTES + (1 << 19):
                os.kill(os.getpid(), signal.SIGKILL)
            return memory(tensor)

        def doomed(*arguments):
            shards.memory = deadly
            return write(*arguments)

        StagedState.write = doomed


def test_a_kill_in_mid_upload_resumes_from_the_one_before(spawn, uri):
    ranks = spawn(2, count, uri, 4, {"every_steps": 2}, die_in_mid_upload)
    assert ([rank.code for rank in ranks], committed(uri)) == ([1, -signal.SIGKILL], [2])
    assert stored(uri)[4].names() == ["rank-0.bin"]
    assert starts(spawn(2, count, uri, 3, {"every_steps": 3})) == [2, 2]
    assert list(stored(uri)) == [2, 3]


def test_damage_that_one_rank_sees_sends_all_back(spawn, tmp_path):
    succeeded(spawn(2, count, tmp_path, 2, {"every_steps": 1}))
    file = stored(tmp_path)[2] / "rank-1.bin"
    file.write(file.read()[:-1])  # the end is rank 1's random state, which rank 0 does not read
    ranks = spawn(2, count, tmp_path, 2, {})
    assert (starts(ranks), list(ranks[0].note["warnings"])) == ([1, 1], ["CheckpointDamaged"])


def test_copies_are_written_once_and_the_work_is_shared(spawn, tmp_path):
    succeeded(spawn(3, count, tmp_path, 2, {"every_seconds": 1e-9}))
    pieces = Manifest.read(stored(tmp_path)[2]).pieces
    assert sorted(piece.rank for piece in pieces if piece.path == "state/weights") == [0] * 4 + [1] * 4 + [2] * 4


def test_a_folder_that_ranks_do_not_share_is_refused_before_training(spawn, in_a_job):
    ranks = spawn(2, count, "in-each-ranks-own-folder", 1, {})
    assert [(rank.note["failure"]["reason"], "start 0" in rank.log) for rank in ranks] == [
        ("CheckpointNotShared", False)
    ] * 2


def test_outside_a_job_such_a_folder_is_refused_at_the_first_save(spawn):
    ranks = spawn(2, count, "in-each-ranks-own-folder", 1, {"every_steps": 1})
    assert [rank.note["failure"]["reason"] for rank in ranks] == ["CheckpointNotShared"] * 2


def displace_and_save(uri, rank, step, checkpoints):
    if (rank, step) == (0, 1):
        [staging] = uri.glob("checkpoints/claim/*")
        staging.rename(staging.with_name("staging-2-1-other-uid"))
    if step == 1:
        checkpoints.save(step, wait=False)


def test_a_failed_save_stops_every_rank_without_waiting_for_the_next(spawn, in_a_job, tmp_path):
    ranks = spawn(2, count, tmp_path, 10**9, {"every_steps": 10**9}, functools.partial(displace_and_save, tmp_path))
    assert [rank.note["failure"]["reason"] for rank in ranks] == ["CheckpointTaken"] * 2


def stay_away():
    leads = join().leads
    dist.barrier()
    with mock.patch("trainyard_checkpoint.ranks.TIMEOUT", datetime.timedelta(seconds=2)):
        ranks = Ranks()
    if leads:
        with pytest.raises(RuntimeError, match="Timed out waiting 2000ms"):
            ranks.gather("here")
    dist.barrier()


def test_a_living_rank_is_not_waited_for_without_end(spawn):
    succeeded(spawn(2, stay_away))


def fsdp(uri, steps, result, sharded=True):
    group = join()
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Tanh(), torch.nn.Linear(7, 2))
    if sharded:
        fully_shard(model)
    optimizer = torch.optim.Adam(model.parameters(), 0.1)
    checkpoints = Checkpointer({"model": model, "optimizer": optimizer}, settings=Settings(uri, every_steps=3))
    start = checkpoints.restore()
    print("start", start, flush=True)
    for step in range(start + 1, steps + 1):
        optimizer.zero_grad()
        model(torch.arange(10.0).view(2, 5).mul(step).sin()).square().sum().backward()
        optimizer.step()
        checkpoints.step(step)
    checkpoints.close()
    weights = {name: tensor.full_tensor() if sharded else tensor for name, tensor in model.state_dict().items()}
    if group.leads:
        torch.save(weights, result)
    dist.barrier()


def test_fsdp_resumes_at_other_sizes_and_unsharded(spawn, uri, tmp_path):
    succeeded(spawn(2, fsdp, uri, 5, tmp_path / "unbroken"))
    for size, sharded in [(1, True), (3, True), (1, False)]:
        assert starts(spawn(size, fsdp, uri, 5, tmp_path / "resumed", sharded)) == [3] * size
        torch.testing.assert_close(torch.load(tmp_path / "resumed"), torch.load(tmp_path / "unbroken"))


def tables(uri, saving):
    """As TorchRec has them: one table split by rows, and one whole on the last rank, with its optimizer state."""
    group, whole = join(), torch.arange(24.0).view(6, 4)

    def table(ranks):
        rows, mine = 6 // len(ranks), []
        if group.rank in ranks:
            start = rows * ranks.index(group.rank)
            data = whole[start : start + rows] * saving
            mine = [sharded_tensor.Shard.from_tensor_and_offsets(data, [start, 0], group.rank)]
        return sharded_tensor.init_from_local_shards(mine, 6, 4)

    last = group.size - 1
    split, alone, moment = table(list(range(group.size))), table([last]), table([last])
    fused = {"state": {"alone": {"moment": moment}} if group.rank == last else {}}
    state = {"model": {"split": split, "alone": alone}, "fused": fused}
    checkpoints = Checkpointer(state, settings=Settings(uri))
    print("start", checkpoints.restore(), flush=True)
    checkpoints.save(1)
    checkpoints.close()
    assert list(fused["state"]) == (["alone"] if group.rank == last else [])
    for shard in [*split.local_shards(), *alone.local_shards(), *moment.local_shards()]:
        assert shard.tensor.equal(whole[shard.metadata.shard_offsets[0] :][: len(shard.tensor)])


def test_sharded_tensors_move_between_ranks(spawn, tmp_path):
    succeeded(spawn(2, tables, tmp_path, True))
    assert starts(spawn(3, tables, tmp_path, False)) == [1, 1, 1]
