"""The limits of docs/storage.md that need no server."""

import types

import pytest

from tests.storage.failures import fails
from trainyard_checkpoint.storage import errors, locate, retries, s3
from trainyard_checkpoint.storage.retries import PAUSES


@pytest.mark.parametrize(("seconds", "tries"), [(0, 8), (90, 2), (90.1, 1)])
def test_a_call_is_tried_8_times_and_not_again_after_90_seconds(monkeypatch, seconds, tries):
    calls, pauses = [], []
    clock = types.SimpleNamespace(monotonic=lambda: len(calls) * seconds, sleep=pauses.append)
    monkeypatch.setattr(retries, "time", clock)
    monkeypatch.setattr(retries, "PAUSES", PAUSES)

    def call():
        calls.append(None)
        raise errors.unreachable("the server", "no answer")

    with fails("StorageUnreachable", retry=True):
        retries.retried(call)
    assert (len(calls), len(pauses)) == (tries, tries - 1)
    assert sum(pauses) < 16


def test_parts_double_after_every_2000(monkeypatch):
    lengths = []

    def call(_, action, operation, **arguments):
        if operation == "upload_part":
            lengths.append(len(arguments["Body"]))
        return {"UploadId": "id", "ETag": "tag"}

    monkeypatch.setattr(s3.S3Object, "call", call)
    monkeypatch.setattr(s3, "PART_BYTES", 1)
    locate("s3://runs/file").write(bytes(6004))
    assert lengths == [1] * 2000 + [2] * 2000 + [4]


def test_far_past_a_files_end_there_is_nothing(tmp_path):
    (tmp_path / "file").write_bytes(b"x")
    assert locate(tmp_path / "file").read(2**63, 1) == b""
