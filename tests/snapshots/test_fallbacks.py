"""When no snapshot may be used, the job goes back to storage, says so, and ends with the same weights."""

import pytest

from tests.snapshots.training import WHOLE
from trainyard_checkpoint import Checkpointer, Settings
from trainyard_checkpoint.state.adapters import Adapter


def killed(job, **plan):
    """Return a job that has a checkpoint of step 5 and snapshots up to step 8."""
    run = job(every_steps=5, steps=9, **plan)
    run.run(steps=5)
    run.run(kill=(0, 9, WHOLE))
    return run


def flip_a_bit(file, at=100):
    content = bytearray(file.read_bytes())
    content[at] ^= 1
    file.write_bytes(content)


def test_both_holders_of_a_shard_are_lost(job):
    run = killed(job, kind="fully_shard", pods="abc")
    run.lose("ab")
    assert run.run() == 5
    assert "going back to storage: no pod has " in run.warnings["SnapshotLost"]
    assert run.results == run.unbroken()


@pytest.mark.parametrize(
    ("files", "start", "outcome"),
    [
        ("a/*/*/common-0.bin", 8, "going on from the snapshot"),
        ("?/*/*/common-0.bin", 5, "going back to storage: common-0 of step"),
        ("?/*/*/rank-1.json", 5, "going back to storage: the index of rank-1 is damaged"),
    ],
)
def test_a_damaged_segment_is_fetched_from_its_other_holder_or_given_up(job, files, start, outcome):
    run = killed(job)
    for file in run.plan.root.glob(files):
        flip_a_bit(file)
    assert run.run() == start
    assert outcome in run.warnings["SnapshotLost"]
    assert run.results == run.unbroken()


def test_a_segment_that_is_cut_short_counts_as_damaged(job):
    run = killed(job, pods="a")
    for file in run.plan.root.glob("a/*/*/common-0.bin"):
        file.write_bytes(b"short")
    assert (run.run(), "is damaged" in run.warnings["SnapshotLost"]) == (5, True)


def test_snapshots_that_do_not_fit_are_left_out_with_the_numbers(job):
    run = job(spare=100_000, every_steps=5)
    run.run()
    assert "they need 0 MB in the pod of rank 0, where 0 MB is spare" in run.warnings["SnapshotsOff"]
    assert (run.results, run.ranks[0].note["checkpoint"]["step"]) == (run.unbroken(), 10)


@pytest.mark.parametrize("change", [{"since": 3}, {"uid": "another"}, {"since": 0}])
def test_a_snapshot_in_doubt_or_of_another_job_is_not_used(job, change):
    assert killed(job, pods="a").run(**change) == 5


def test_a_snapshot_of_a_displaced_claim_is_not_used(job, spawn):
    run = killed(job, pods="a")
    spawn(1, claim_from_outside, run.plan.root / "run")
    assert run.run() == 5


def claim_from_outside(uri):
    from trainyard_checkpoint.fencing import Owner
    from trainyard_checkpoint.fencing.store import Store
    from trainyard_checkpoint.storage import locate

    Store(locate(uri), Owner.from_environment()).claim(lambda *_: None)


class Moody(Adapter):
    def read(self):
        if self.part["step"] == 3:
            raise KeyError("not now")
        return self.part


def count_moodily(root):
    import os

    os.environ.update(TRAINYARD_JOB_UID="uid", TRAINYARD_MEMORY=str(root / "a"))
    state = {"step": 0}
    checkpoints = Checkpointer({"moody": Moody(state)}, settings=Settings(str(root / "run")))
    checkpoints.restore()
    for state["step"] in range(1, 9):
        checkpoints.step(state["step"])
        checkpoints._claim.snapshots.wait()
        checkpoints._claim.snapshots._budget.allows = lambda _: True
    checkpoints.save(8)
    checkpoints.close()


def test_a_state_that_cannot_be_read_after_some_step_ends_the_snapshots_and_not_the_training(spawn, tmp_path):
    [rank] = spawn(1, count_moodily, tmp_path)
    assert (rank.code, rank.note["checkpoint"]["step"]) == (0, 8), rank.log
    assert "KeyError: 'not now'" in rank.note["warnings"]["SnapshotsOff"]
