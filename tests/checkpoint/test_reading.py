"""load() and the catalog, beside a job that saves and prunes."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import torch

from tests.checkpoint.runs import become_reader, committed, stored
from tests.storage.failures import fails
from trainyard_checkpoint import Checkpointer, Settings, load
from trainyard_checkpoint.format.manifest import Manifest
from trainyard_checkpoint.reading.catalog import READ_TRIES, Catalog
from trainyard_checkpoint.reading.tensors import Reader
from trainyard_checkpoint.storage import locate

NOBODY = 65534


def step_in(uri, **options):
    return load(uri, **options)["model"]["weight"][0, 0].item()


def test_the_newest_or_a_named_step_is_read_and_the_job_goes_on(attempt, uri):
    job = attempt().save(1, 2)
    assert (step_in(uri), step_in(uri, step=1), step_in(stored(uri)[1].uri)) == (2, 1, 1)
    assert [(found.step, found.job, found.parts) for found in Catalog(uri).summaries()] == [
        (step, "first", {"model": 16}) for step in (2, 1)
    ]
    job.save(3)
    assert committed(uri) == [3, 2, 1]


def test_what_is_not_there_is_named_with_what_is(attempt, uri):
    with fails("DataNotFound", uri, "holds no checkpoint"):
        load(uri)
    attempt().save(1, 2)
    with fails("DataNotFound", "step 5", "Choose from 2, 1"):
        load(uri, step=5)
    with fails("DataNotFound", "no part named ema", "Choose from model"):
        load(uri, ["ema"])


def test_a_checkpoint_that_is_not_committed_is_not_read(attempt, uri):
    displaced = attempt().save(1)
    attempt(number=2)
    with fails("CheckpointTaken"):
        displaced.save(2)
    assert (step_in(uri), list(stored(uri))) == (1, [1, 2])


@pytest.mark.parametrize("uri", ["s3"], indirect=True)
def test_reading_s3_needs_only_the_right_to_read(attempt, uri, minio, monkeypatch):
    attempt().save(1)
    become_reader(minio, monkeypatch)
    with fails("StorageAccessDenied"):
        (locate(uri) / "probe").write(b"")
    assert (step_in(uri), len(Catalog(uri).summaries())) == (1, 1)


def read_as_nobody(folder):
    if os.getuid() == 0:
        os.setuid(NOBODY)
    peek = Checkpointer({"model": torch.nn.Linear(4, 1, bias=False)}, settings=Settings(folder))
    return os.access(f"{folder}/checkpoints", os.W_OK), step_in(folder), peek.restore(), peek.close()


def test_reading_a_folder_needs_only_the_right_to_read():
    with tempfile.TemporaryDirectory() as folder:
        model = torch.nn.Linear(4, 1, bias=False)
        torch.nn.init.ones_(model.weight)
        checkpoints = Checkpointer({"model": model}, settings=Settings(folder))
        checkpoints.restore()
        checkpoints.save(1)
        checkpoints.close()
        assert step_in(folder) == 1  # which also imports what the other user might not be allowed to
        for path in [Path(folder), *Path(folder).rglob("*")]:
            path.chmod(0o555)
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as reader:
            assert reader.submit(read_as_nobody, folder).result() == (False, 1, 1, None)


def test_one_part_is_read_without_fetching_the_others(uri, monkeypatch):
    state = {name: {"weights": torch.full((1000,), float(len(name)))} for name in ("before", "model", "optimizer")}
    checkpoints = Checkpointer(state, settings=Settings(uri))
    checkpoints.restore()
    checkpoints.save(1)
    checkpoints.close()
    kind, fetched = type(locate(uri)), []
    fetch = kind.open
    monkeypatch.setattr(kind, "open", lambda file, *span: fetched.append((file.uri, *span)) or fetch(file, *span))
    torch.testing.assert_close(load(uri), {"model": state["model"]})
    assert [span for file, *span in fetched if file.endswith(".bin")] == [[4000, 4000]]


def overtaken(monkeypatch, job, steps):
    """The job saves one of these steps, and prunes, whenever a reader is about to fetch tensors."""
    fill, left = Reader.fill, list(steps)
    monkeypatch.setattr(Reader, "fill", lambda *call: (left and job.save(left.pop(0)), fill(*call)))


def test_a_checkpoint_that_is_pruned_in_mid_read_gives_way_to_the_newer(attempt, uri, monkeypatch, capsys):
    overtaken(monkeypatch, attempt(keep=1).save(1), range(2, READ_TRIES + 1))
    assert step_in(uri) == READ_TRIES == 5
    assert "damaged" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("step", "reason", "words"), [(1, "DataNotFound", "Choose from 2"), (None, "StorageUnreachable", "checkpoint.keep")]
)
def test_a_reader_that_cannot_keep_up_says_so(attempt, uri, monkeypatch, step, reason, words):
    overtaken(monkeypatch, attempt(keep=1).save(1), range(2, READ_TRIES + 2))
    with fails(reason, words, retry=step is None):
        load(uri, step=step)


def test_a_checkpoint_that_is_pruned_in_mid_listing_is_not_called_damaged(attempt, uri, monkeypatch):
    job, read, steps = attempt(keep=1).save(1), Manifest.read, [2]
    monkeypatch.setattr(Manifest, "read", lambda folder: (steps and job.save(steps.pop()), read(folder))[1])
    assert [(found.step, found.problem) for found in Catalog(uri).summaries()] == [(2, None)]


def test_a_damaged_checkpoint_gives_way_unless_it_was_asked_for(attempt, uri, capsys):
    attempt().save(1, 2)
    (stored(uri)[2] / "rank-0.bin").write(b"")
    assert step_in(uri) == 1
    assert "going back to step 1" in capsys.readouterr().err
    with fails("CheckpointDamaged", "cut short"):
        load(uri, step=2)
