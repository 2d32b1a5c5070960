"""Who may commit and prune, in a folder, on S3 and on HDFS."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ReadTimeoutError

from tests.checkpoint.runs import committed, everywhere, stored
from tests.storage.failures import fails
from trainyard_checkpoint.fencing import Head, Owner, fence_for
from trainyard_checkpoint.fencing.store import Store
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.s3_client import connection

on_s3 = pytest.mark.parametrize("uri", ["s3"], indirect=True)


@pytest.mark.parametrize(("job", "number"), [("first", 2), ("second", 1)])
@everywhere
def test_a_displaced_attempt_can_neither_commit_nor_prune(attempt, uri, job, number):
    old = attempt(keep=1).save(1)
    new = attempt(job, number, keep=1)
    with fails("CheckpointTaken", f"attempt {number} of job {job}"):
        old.save(9)
    with fails("CheckpointTaken"):
        old.checkpoints.check_owner()
    assert (committed(uri), list(stored(uri))) == ([1], [1, 9])
    new.save(2)
    assert (committed(uri), list(stored(uri))) == ([2], [2])


def test_a_late_upload_of_the_same_step_overwrites_nothing(attempt):
    old = attempt()
    attempt(number=2).save(5)
    with fails("CheckpointTaken"):
        old.checkpoints.save(5)
    assert attempt(number=3).start == 5


def test_pruning_that_comes_late_spares_the_successor(attempt, uri):
    old = Store(locate(uri), Owner(token="old"))
    old.claim(print)
    attempt().save(1)
    old.prune()
    assert list(stored(uri)) == [1]


def test_an_attempt_with_nothing_left_to_save_still_prunes(attempt, uri, monkeypatch):
    with monkeypatch.context() as dead:
        dead.setattr(Store, "prune", lambda _: None)
        attempt(keep=1).save(1, 2)
    displaced, last = attempt(number=2, keep=1), attempt(number=3, keep=1)
    displaced.checkpoints.close()
    assert list(stored(uri)) == [1, 2]
    last.checkpoints.close()
    assert (committed(uri), list(stored(uri))) == ([2], [2])


@pytest.mark.parametrize(("job", "number", "late"), [("first", 3, 2), ("second", 1, 2)])
def test_an_attempt_that_wakes_late_does_not_displace_its_successor(attempt, uri, job, number, late):
    attempt().save(1)
    successor = attempt(job, number)
    with fails("CheckpointTaken"):
        attempt("first", late)
    successor.save(2)
    assert committed(uri) == [2, 1]


@pytest.mark.parametrize("claimed_before", [False, True])
@everywhere
def test_one_of_many_claims_at_once_wins(uri, claimed_before):
    fence = fence_for(locate(uri))
    seen = fence.claim(Head(), Owner(token="earlier")) if claimed_before else Head()
    line = threading.Barrier(6)

    def claim(index):
        line.wait()
        return fence.claim(seen, Owner(token=f"t{index}"))

    with ThreadPoolExecutor(6) as pool:
        assert list(filter(None, pool.map(claim, range(6)))) == [fence.read()]


@everywhere
def test_a_claim_sees_a_commit_that_came_just_before_it(uri):
    fence = fence_for(locate(uri))
    seen = fence.claim(Head(), Owner(token="old"))
    assert fence.commit(seen._replace(checkpoints=("late",)))
    assert fence.claim(seen, Owner(token="new")).checkpoints == ("late",)


@pytest.mark.parametrize("uri", ["folder", "hdfs"], indirect=True)
def test_a_displaced_writer_does_not_bring_its_staging_folder_back(uri):
    fence = fence_for(locate(uri))
    old = fence.claim(Head(), Owner(token="old"))
    fence.claim(old, Owner(token="new"))
    assert not fence.commit(old)
    assert (locate(uri) / "claim").names() == ["staging-2-0-new-"]


def test_a_writer_that_holds_the_staging_folder_open_is_fenced_too(tmp_path):
    fence = fence_for(locate(tmp_path))
    seen = fence.claim(Head(), Owner(token="old"))
    [drafts] = tmp_path.glob("claim/*/old")
    handle = os.open(drafts, os.O_RDONLY)
    fence.claim(seen, Owner(token="new"))
    with pytest.raises(FileNotFoundError):
        os.open("head.json", os.O_WRONLY | os.O_CREAT, dir_fd=handle)
    os.close(handle)


def test_a_claim_that_died_after_its_rename_still_counts(tmp_path):
    fence = fence_for(locate(tmp_path))
    seen = fence.claim(Head(), Owner("job", "uid", 1, "old"))
    [staging] = tmp_path.glob("claim/*")
    staging.rename(staging.with_name("staging-2-3-dead-uid"))
    assert not fence.commit(seen)
    assert fence.read().supersedes(Owner("job", "uid", 2, "late"))
    assert fence.claim(fence.read(), Owner("job", "uid", 4, "next")).number == 3


@on_s3
def test_a_conditional_write_whose_answer_is_lost_has_still_happened(attempt, uri, monkeypatch):
    client, lost = connection().client, []
    put = client.put_object

    def lossy(**request):
        answer = put(**request)
        if request["Key"].endswith("head.json"):
            lost.append(request)
            raise ReadTimeoutError(endpoint_url="")
        return answer

    monkeypatch.setattr(client, "put_object", lossy)
    attempt().save(1)
    attempt(number=2).save(2)
    assert (len(lost), committed(uri), fence_for(locate(uri) / "checkpoints").read().number) == (4, [2, 1], 2)


@on_s3
def test_a_claim_between_a_commits_read_and_its_write_wins(attempt, uri, monkeypatch):
    old, client = attempt().save(1), connection().client
    put = client.put_object

    def overtaken(**request):
        if "IfMatch" in request:
            monkeypatch.setattr(client, "put_object", put)
            fence = fence_for(locate(uri) / "checkpoints")
            fence.claim(fence.read(), Owner(token="new"))
        return put(**request)

    monkeypatch.setattr(client, "put_object", overtaken)
    with fails("CheckpointTaken"):
        old.save(2)
    assert committed(uri) == [1]


@on_s3
@pytest.mark.parametrize("ignores", [False, True])
def test_a_server_that_ignores_conditions_is_warned_about(attempt, told, ignores):
    if ignores:
        events = connection().client.meta.events
        events.register("provide-client-params.s3.PutObject", lambda params, **_: params.pop("IfMatch", None) and None)
    attempt()
    assert ("CheckpointNotFenced" in told()["warnings"]) == ignores


@pytest.mark.parametrize("uri", ["folder"], indirect=True)
def test_checkpoints_without_a_head_are_adopted_not_pruned(attempt, uri):
    attempt().save(1, 2)
    shutil.rmtree(f"{uri}/checkpoints/claim")
    resumed = attempt(number=2).save(3)
    assert (resumed.start, committed(uri)) == (2, [3, 2, 1])
