"""Each limit of docs/checkpoints.md, at it and just past it."""

import json

import pytest
import torch

from tests.checkpoint.runs import stored
from tests.storage.failures import fails
from trainyard_checkpoint import Checkpointer, Settings
from trainyard_checkpoint.fencing import Head, Owner, fence_for
from trainyard_checkpoint.fencing.folder import FolderFence
from trainyard_checkpoint.fencing.store import Store
from trainyard_checkpoint.format import documents
from trainyard_checkpoint.format.manifest import Manifest
from trainyard_checkpoint.saving import votes
from trainyard_checkpoint.state import shards, tree
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.s3 import S3Object


def restored(folder, state, save=None):
    checkpoints = Checkpointer({"extra": state}, settings=Settings(folder))
    checkpoints.restore()
    if save:
        checkpoints.save(save)
    checkpoints.close()
    return state


def change_manifest(folder, change):
    file = stored(folder)[1] / "manifest.json"
    content = json.loads(file.read())["content"]
    change(content)
    file.write(documents.seal(content))


def test_the_state_nests_100_deep(tmp_path):
    state = 7
    for _ in range(100):
        state = {"in": state}
    restored(tmp_path, state, save=1)
    assert restored(tmp_path, {}) == state
    with fails("CheckpointStateInvalid", "extra/in/in", "more than 100 deep"):
        tree.encode({"in": state}, "extra", {})


@pytest.mark.parametrize(("length", "lengths"), [(2**25, [2**25]), (2**25 + 1, [2**25, 1])])
def test_a_piece_is_written_with_32_mib_at_most(length, lengths):
    pieces = shards.split(shards.Shard((0,), torch.empty(length, dtype=torch.uint8)))
    assert [len(piece.data) for piece in pieces] == lengths


@pytest.mark.parametrize(("length", "words"), [(2**25, "cut short"), (2**25 + 1, "over 33,554,432 bytes")])
def test_a_piece_is_read_with_32_mib_at_most(tmp_path, length, words):
    restored(tmp_path, {"a": torch.ones(1, dtype=torch.uint8)}, save=1)
    change_manifest(tmp_path, lambda content: content.update(ranks=2) or content["pieces"][0].__setitem__(2, [length]))
    with fails("CheckpointDamaged", words):
        restored(tmp_path, {})


@pytest.mark.parametrize(("shape", "words"), [([2**58], "do not make up extra/a"), ([0, 2**58, 2], "field tensors")])
def test_a_shape_alone_takes_no_memory(tmp_path, shape, words):
    restored(tmp_path, {"a": torch.ones(1)}, save=1)
    change_manifest(tmp_path, lambda content: content["tensors"]["extra/a"].update(shape=shape))
    with fails("CheckpointDamaged", words):
        restored(tmp_path, {})


def test_no_stored_byte_is_read_twice(tmp_path):
    restored(tmp_path, {"a": torch.ones(1), "b": torch.ones(1)}, save=1)
    change_manifest(tmp_path, lambda content: content["pieces"][1].__setitem__(4, 0))
    with fails("CheckpointDamaged", "extra/a and extra/b overlap"):
        restored(tmp_path, {})


def test_a_type_of_a_newer_torch_is_not_taken_for_damage(tmp_path):
    restored(tmp_path, {"a": torch.ones(1)}, save=1)
    change_manifest(tmp_path, lambda content: content["tensors"]["extra/a"].update(dtype="float3"))
    with fails("CheckpointTooNew", "extra/a has the type float3"):
        restored(tmp_path, {})


def test_a_stored_number_has_63_bits(tmp_path):
    restored(tmp_path, {}, save=1)
    change_manifest(tmp_path, lambda content: content.update(step=2**63 - 1))
    assert Manifest.read(stored(tmp_path)[1]).step == 2**63 - 1
    change_manifest(tmp_path, lambda content: content.update(step=2**63))
    with fails("CheckpointDamaged", "field step"):
        Manifest.read(stored(tmp_path)[1])


def test_20_displaced_jobs_are_remembered():
    head = Head()
    for job in range(22):
        head = head.claimed_by(Owner(uid=f"job{job}"))
    assert [head.supersedes(Owner(uid=f"job{job}")) for job in range(21)] == [False] + [True] * 20


def test_a_claim_is_tried_20_times(tmp_path, monkeypatch):
    tries = []
    monkeypatch.setattr(FolderFence, "claim", lambda *call: tries.append(call))
    with fails("StorageUnreachable", "could not be claimed", retry=True):
        Store(locate(tmp_path), Owner(token="t")).claim(print)
    assert len(tries) == 20


def test_a_commit_on_s3_is_tried_10_times(monkeypatch):
    head, tries = Head(1, Owner(token="t")), []
    monkeypatch.setattr(S3Object, "read_versioned", lambda _: (head.to_bytes(), "etag"))
    monkeypatch.setattr(S3Object, "replace", lambda *call: tries.append(call))
    with fails("StorageUnreachable", "every conditional write", retry=True):
        fence_for(locate("s3://runs")).commit(head._replace(checkpoints=("new",)))
    assert len(tries) == 10


def test_however_short_the_steps_every_eighth_has_a_vote():
    class Two:
        size = 2
        start_maximum = staticmethod(lambda numbers: lambda: [*numbers[:-1], 1])

    poll, counted = votes.Votes(Two), []
    for step in range(20):
        if poll.count().stop:
            counted.append(step)
        poll.cast(votes.Vote(stop=True))
    assert counted == [1, 9, 17]
