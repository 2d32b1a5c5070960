"""The parts of a large upload, watched and disturbed on their way to a real MinIO."""

import random
import threading

import pytest

from tests.storage.failures import fails
from tests.storage.minio_server import upload_senders
from tests.storage.other_stores import refusal
from trainyard_checkpoint.storage import locate, s3

PART = 5 << 20
CONTENT = random.Random(0).randbytes(3 * PART + 1)
PATIENCE = 60


@pytest.fixture
def file(store, bucket, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", PART)
    return locate(f"s3://{bucket}/file")


def test_four_parts_go_at_once_and_may_end_in_any_order(store, file):
    stored = {part: threading.Event() for part in (1, 2, 3, 4)}

    def last_first(request):
        if request.part in (1, 2, 3) and not stored[request.part + 1].wait(PATIENCE):
            return refusal(400, "PartsCameInTurn")
        answer = request.forward()
        if request.part:
            stored[request.part].set()
        return answer

    store.behave = last_first
    file.write(CONTENT)
    assert file.read() == CONTENT


@pytest.mark.parametrize("streams", [1, 2])
def test_a_writer_waits_while_every_stream_is_busy(store, file, monkeypatch, streams):
    monkeypatch.setenv("TRAINYARD_S3_UPLOAD_STREAMS", str(streams))
    stored = []

    def counting(request):
        answer = request.forward()
        if request.part:
            stored.append(request.part)
        return answer

    store.behave = counting
    with file.create() as stream:
        for written in (1, 2, 3):
            stream.write(CONTENT[:PART])
            assert written - len(stored) < streams


def test_a_passing_fault_repeats_only_its_part(store, file):
    sent = []

    def throttling_once(request):
        sent.append(request.part)
        return refusal(503, "SlowDown") if request.part == 2 and sent.count(2) == 1 else request.forward()

    store.behave = throttling_once
    file.write(CONTENT)
    assert (sorted(filter(None, sent)), file.read() == CONTENT) == ([1, 2, 2, 3, 4], True)


def test_a_failed_part_aborts_the_upload_without_waiting_for_the_others(store, file, minio, bucket):
    arrived, failed, requests = threading.Event(), threading.Event(), []

    def holding_the_first_and_refusing_the_second(request):
        requests.append((request.command, request.part))
        if request.part == 1:
            arrived.set()
            failed.wait(PATIENCE)
        if request.part == 2 and arrived.wait(PATIENCE):
            return refusal(403, "AccessDenied")
        return request.forward()

    store.behave = holding_the_first_and_refusing_the_second
    with fails("StorageAccessDenied", file):
        file.write(CONTENT[: PART + 1])
    senders = upload_senders()
    assert senders
    assert "Uploads" not in minio.s3.list_multipart_uploads(Bucket=bucket, Prefix="file")
    failed.set()
    for sender in senders:
        sender.join()
    assert (requests.count(("PUT", 1)), requests[-1], locate(f"s3://{bucket}").names()) == (1, ("DELETE", 0), [])
    assert requests.count(("DELETE", 0)) > 1


def test_parts_go_in_turn_where_no_thread_can_start(bucket, monkeypatch):
    def start(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(s3, "PART_BYTES", PART)
    monkeypatch.setattr(threading.Thread, "start", start)
    (file := locate(f"s3://{bucket}/file")).write(CONTENT[: PART + 1])
    assert file.size() == PART + 1


@pytest.mark.parametrize("streams", ["0", "65", "many"])
def test_an_unusable_number_of_streams_is_named(monkeypatch, streams):
    monkeypatch.setenv("TRAINYARD_S3_UPLOAD_STREAMS", streams)
    with fails("InvalidParameters", "TRAINYARD_S3_UPLOAD_STREAMS", streams, "1 to 64"):
        locate("s3://runs/file").write(b"")
