"""A Checkpointer outside any job, which claims nothing until it saves."""

import pytest

from tests.checkpoint.runs import become_reader, committed, stored
from tests.storage.failures import fails
from trainyard_checkpoint.fencing import fence_for
from trainyard_checkpoint.fencing.folder import FolderFence
from trainyard_checkpoint.reading.tensors import Reader
from trainyard_checkpoint.storage import errors, locate

in_a_folder = pytest.mark.parametrize("uri", ["folder"], indirect=True)


def test_looking_at_a_live_job_does_not_disturb_it(attempt, uri):
    job = attempt(keep=1).save(1)
    (locate(uri) / "checkpoints/step-00000002-claim-1-save-2/rank-0.bin").write(b"an upload in progress")
    outsider = attempt(None)
    outsider.checkpoints.check_owner()
    outsider.checkpoints.close()
    assert (outsider.start, list(stored(uri))) == (1, [1, 2])
    job.save(2)
    assert committed(uri) == [2]


def test_looking_at_an_empty_location_writes_nothing(attempt, uri):
    attempt(None).checkpoints.close()
    assert locate(uri).names() == []


@pytest.mark.parametrize("uri", ["s3"], indirect=True)
def test_looking_needs_only_the_right_to_read(attempt, minio, monkeypatch):
    attempt().save(1)
    become_reader(minio, monkeypatch)
    outsider = attempt(None)
    assert outsider.start == 1
    with fails("StorageAccessDenied"):
        outsider.save(2)
    outsider.checkpoints.close()


def test_the_first_save_claims(attempt, uri):
    job = attempt().save(1)
    attempt(None, keep=2).save(2, 3).checkpoints.check_owner()
    assert list(stored(uri)) == [2, 3]
    with fails("CheckpointTaken", "another run"):
        job.save(2)


@pytest.mark.parametrize("change", ["commit", "claim", "first claim"])
def test_the_claim_is_refused_if_the_head_has_changed(attempt, uri, change):
    job = None if change == "first claim" else attempt().save(1)
    outsider = attempt(None)
    job = job.save(2) if change == "commit" else attempt(number=2)
    with fails("CheckpointTaken", "of job first since restore()"):
        outsider.checkpoints.check_owner()
    with fails("CheckpointTaken", "of job first since restore()"):
        outsider.save(9)
    job.save(3)
    assert 9 not in stored(uri)


@in_a_folder
def test_a_commit_just_before_the_claim_is_not_followed_by_older_state(attempt, uri, monkeypatch):
    job, claim = attempt().save(1), FolderFence.claim
    outsider = attempt(None)
    monkeypatch.setattr(FolderFence, "claim", lambda *call: job.save(2) and claim(*call))
    with fails("CheckpointTaken"):
        outsider.save(9)
    assert committed(uri) == [2, 1]


@in_a_folder
def test_a_claim_that_was_cut_short_is_made_again(attempt, uri, monkeypatch):
    def away(*_):
        raise errors.unreachable("the volume", "no answer")

    attempt().save(1)
    outsider = attempt(None)
    with monkeypatch.context() as outage:
        outage.setattr(FolderFence, "_replace", away)
        with fails("StorageUnreachable", retry=True):
            outsider.save(2)
    outsider.save(3)
    assert (committed(uri), fence_for(locate(uri) / "checkpoints").read().number) == ([3, 1], 3)


def test_a_checkpoint_that_is_pruned_in_mid_restore_gives_way_to_the_newer(attempt, told, monkeypatch):
    job, fill, steps = attempt(keep=1).save(1), Reader.fill, [3, 2]
    monkeypatch.setattr(Reader, "fill", lambda *call: (steps and job.save(steps.pop()), fill(*call)))
    assert attempt(None).start == 3
    assert "CheckpointDamaged" not in told().get("warnings", {})
