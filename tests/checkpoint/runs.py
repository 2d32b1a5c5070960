"""Attempts of one rank in the test's own process, and what they leave in storage."""

import os
import signal

import pytest
import torch

from trainyard_agent import reporting
from trainyard_agent.in_rank import status_file
from trainyard_checkpoint import Checkpointer, Settings
from trainyard_checkpoint.fencing import fence_for
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.s3_client import connection

# Closing a file on HDFS often takes half a second, so only the tests marked `everywhere` run there routinely.
everywhere = pytest.mark.parametrize("uri", ["folder", "s3", "hdfs"], indirect=True)


@pytest.fixture(params=["folder", "s3", pytest.param("hdfs", marks=pytest.mark.slow)])
def uri(request, tmp_path):
    if request.param == "hdfs":
        return f"{request.getfixturevalue('hdfs')}/run"
    return str(tmp_path / "run") if request.param == "folder" else f"s3://{request.getfixturevalue('bucket')}/run"


class Attempt:
    """A run of one rank, whose weights all equal its current step."""

    def __init__(self, settings, width, fingerprint):
        self.model = torch.nn.Linear(width, 1, bias=False).requires_grad_(False)
        self.checkpoints = Checkpointer({"model": self.model}, settings=settings, fingerprint=fingerprint)
        self.start = self.checkpoints.restore()
        assert not self.start or self.model.weight.eq(self.start).all()

    def save(self, *steps):
        for step in steps:
            self.model.weight.fill_(step)
            self.checkpoints.save(step)
        return self


@pytest.fixture
def in_a_job(isolated, monkeypatch):
    """Make the ranks that the test starts belong to a job."""
    monkeypatch.setenv("TRAINYARD_JOB_UID", "the-uid")


@pytest.fixture
def attempt(uri, monkeypatch):
    def begin(job="first", number=1, width=4, fingerprint=None, **settings):
        """Start an attempt. If `job` is empty, the run is outside any job."""
        for name, value in {"JOB": job, "JOB_UID": f"{job}-uid", "ATTEMPT": str(number)}.items():
            monkeypatch.setenv(f"TRAINYARD_{name}", value if job else "")
        return Attempt(Settings(uri, **settings), width, fingerprint)

    handler = signal.getsignal(signal.SIGTERM)
    yield begin
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def told(isolated, tmp_path_factory, monkeypatch):
    """Return a function that reads what this process has reported to the agent."""
    folder = tmp_path_factory.mktemp("notes")
    monkeypatch.setenv(status_file.FOLDER_VARIABLE, str(folder))
    monkeypatch.setattr(reporting, "_status", reporting._ProcessStatus())
    return lambda: status_file.read(folder / f"{os.getpid()}.note")


def stored(uri):
    """Return the folders of checkpoints, committed or not, by step."""
    folder = locate(uri) / "checkpoints"
    return {int(name.split("-")[1]): folder / name for name in folder.names() if name.startswith("step-")}


def committed(uri):
    return [int(name.split("-")[1]) for name in fence_for(locate(uri) / "checkpoints").read().checkpoints]


def become_reader(minio, monkeypatch):
    """From here on, this process and its children may only list and read on S3."""
    for name, value in minio.temporary_keys("s3:GetObject", "s3:ListBucket").items():
        monkeypatch.setenv(name, value)
    connection.cache_clear()


def succeeded(ranks, code=0):
    assert [rank.code for rank in ranks] == [code] * len(ranks), "\n".join(rank.log for rank in ranks)
    return ranks
