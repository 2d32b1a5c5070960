"""The stored forms of history and artifacts: what they promise, what damage does, and the samples of each version."""

import gzip
import hashlib
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainyard.api.status import Status
from trainyard.client import KeptJob, TrainyardError
from trainyard.client.kept import logs
from trainyard.client.ranks import Choice
from trainyard_agent.logs.sinks import Output
from trainyard_agent.store import history_sink, spool
from trainyard_checkpoint.storage import locate
from trainyard_store import file_sets, segments
from trainyard_store.file_sets import Entry, FileSet, Piece
from trainyard_store.job_folder import JobFolder
from trainyard_store.segments import Segment
from trainyard_uploader.artifacts.tree import Stat
from trainyard_uploader.artifacts.upload import Source, Upload
from trainyard_uploader.history import History
from trainyard_uploader.link import Link

SAMPLES = Path(__file__).parents[1] / "data" / "store"


def file(node, content="a", attempt=2):
    return Entry("file", attempt, node, (Piece(f"{attempt}/{node}-0", 0, 1, content),))


@pytest.mark.parametrize(
    ("base", "parts", "winner", "disputed"),
    [
        ({}, {1: file(1), 0: file(0)}, file(0), False),
        ({}, {1: file(1, "b"), 0: file(0)}, file(0), True),
        ({"a": file(0)}, {1: file(1, "b")}, file(0), True),
        ({"a": file(1, "b")}, {0: file(0)}, file(0), True),
        ({"a": file(0, attempt=1)}, {1: file(1, "b")}, file(1, "b"), False),
        ({"a": file(0, attempt=1)}, {1: None}, None, False),
        ({"a": file(0)}, {1: None}, file(0), False),
        ({"a": file(1)}, {0: None, 1: file(1, "b")}, None, False),
    ],
)
def test_the_lowest_node_wins_within_an_attempt(base, parts, winner, disputed):
    changes = [
        (node, FileSet(2, [], {"a": new} if new else {}, {} if new else {"a": node})) for node, new in parts.items()
    ]
    new, paths = file_sets.merged(FileSet(2, [], base), 2, changes)
    assert (new.entries.get("a"), paths) == (winner, ["a"] * disputed)


def stored_with(tmp_path, entries, version=1):
    folder = tmp_path / "store/default/job.20260101-000000.abc"
    (folder / "artifacts/sets").mkdir(parents=True)
    (folder / "artifacts/data/1").mkdir(parents=True)
    (folder / "artifacts/data/1/0-0").write_text("x")
    piece = {"data": "1/0-0", "offset": 0, "length": 1, "sha256": hashlib.sha256(b"x").hexdigest()}
    whole = {
        path: {"kind": "file", "attempt": 1, "node": 0, "pieces": [piece]} | more for path, more in entries.items()
    }
    (folder / "artifacts/sets/1.json").write_text(json.dumps({"version": version, "attempt": 1, "entries": whole}))
    return KeptJob(KeptJob.find(str(SAMPLES / "1"), "sample").job, JobFolder.at(str(folder)))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"../x": {}}, "two dots"),
        ({"out/../../x": {}}, "two dots"),
        ({"//x": {}}, "empty part"),
        ({"out": {"kind": "link", "target": ".."}, "out/x": {}}, "under a file or a link"),
        ({"users-link/x": {}}, "would lead outside"),
        *[({"x" * 256: {"kind": kind, "target": "y"}}, "name too long") for kind in ("folder", "file", "link")],
        ({"x": {"pieces": [{"data": "../../secret", "offset": 0, "length": 1, "sha256": ""}]}}, "should match"),
        ({"x": {"pieces": [{"data": "1/0-0", "offset": 0, "length": 1, "sha256": "0"}]}}, "checksum is wrong"),
    ],
)
def test_a_damaged_or_hostile_set_writes_nothing(tmp_path, entries, message):
    (tmp_path / "got").mkdir()
    (tmp_path / "got/users-link").symlink_to("..")
    with pytest.raises(TrainyardError, match=message):
        stored_with(tmp_path, entries).download(tmp_path / "got")
    assert sorted(path.name for path in (*tmp_path.iterdir(), *(tmp_path / "got").iterdir())) == [
        "got",
        "store",
        "users-link",
    ]


def test_absolute_paths_land_inside_and_links_that_lead_outside_are_left_out(tmp_path):
    links = {"a/up": "..", "a/further": "up/..", "b": "/etc"}
    entries = {f"{tmp_path}/x": {}} | {path: {"kind": "link", "target": to} for path, to in links.items()}
    result = stored_with(tmp_path, entries).download(tmp_path / "got")
    assert result.artifacts == [Path(f"{tmp_path}/got{tmp_path}/x")]
    assert [path for path in links if (tmp_path / "got" / path).is_symlink()] == ["a/up"]


def test_a_later_format_is_refused(tmp_path):
    with pytest.raises(TrainyardError, match="has format 2, and this Trainyard reads up to 1"):
        stored_with(tmp_path, {}, version=2).download(tmp_path / "got")


def test_the_sample_of_version_1_opens_whole(tmp_path):
    job = KeptJob.find(str(SAMPLES / "1"), "sample")
    assert (job.job.status.phase, [attempt.reason for attempt in job.job.status.attempts]) == (
        "Succeeded",
        ["Killed", "Completed"],
    )
    assert [str(line) for line in job.logs(rank=0)] == ["[rank 0] attempt 1", "[rank 0] attempt 2"]
    assert [(row.step, row.values) for row in job.metrics()] == [(1, {"loss": 1.0}), (2, {"loss": 0.5})]
    result = job.download(tmp_path, all_newer=True)
    assert [(path.name, path.read_text()) for path in result.artifacts + result.newer] == [
        ("model", "2"),
        ("model", "1"),
    ]


@given(st.lists(st.binary(min_size=1).map(lambda data: data + b"\n") | st.just(b"50%\r")))
def test_any_output_reads_back_byte_for_byte(chunks):
    records = b"".join(history_sink._records(Output(chunk)) for chunk in chunks)
    assert b"".join(line.data for line in logs._parsed([records], Segment(0, "pod", 0, 0), Choice())) == b"".join(
        chunks
    )


def test_small_segments_give_way_to_large_ones_also_under_a_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "FILE_BYTES", 20)
    folder, lines = JobFolder.at(str(tmp_path / "job")), [b"line %d\n" % number for number in range(10)]
    writer, stream = spool.Spool(str(tmp_path), "log", 0, "pod"), folder.stream(1, "log")
    history = History(Link(tmp_path), tmp_path, "")
    for count, line in enumerate(lines, 1):
        listed = segments.by_pod(stream).get((0, "pod"), [])
        writer.append(1, line)
        history = History(Link(tmp_path), tmp_path, "") if count == 5 else history  # the uploader is restarted
        history.upload(folder)
        assert b"".join(segments.forwards(stream, listed)) == b"".join(lines[: count - 1])
    [whole] = segments.by_pod(stream).values()
    assert (len(whole), b"".join(segments.forwards(stream, whole))) == (4, b"".join(lines))


def test_a_tail_reads_only_the_last_segments(tmp_path):
    folder, record = JobFolder.at(str(tmp_path)), b"1.0 0 out F line\n"
    for number in range(3):
        segments.write(
            folder.stream(1, "log"), Segment(0, "pod", number * len(record), (number + 1) * len(record)), record
        )
    (tmp_path / f"history/attempts/1/log/0.pod.0-{len(record)}.gz").write_bytes(gzip.compress(b"short"))
    assert len(list(logs.lines(Status(), folder, Choice(), tail=2))) == 2
    with pytest.raises(Exception, match="is damaged"):
        list(logs.lines(Status(), folder, Choice(), tail=3))


def test_a_full_spool_drops_lines_until_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "FILE_BYTES", 10)
    monkeypatch.setattr(spool, "MAX_BYTES", 20)
    writer = spool.Spool(str(tmp_path), "log", 0, "pod")
    assert [writer.append(1, b"123456789\n") for _ in range(3)] == [True, True, False]
    (tmp_path / spool.spool_files(str(tmp_path))[0].name).unlink()
    assert writer.append(1, b"123456789\n")


def test_a_growing_log_keeps_few_pieces_and_sends_little_again(tmp_path):
    log, pieces, data = tmp_path / "log", (), locate(tmp_path / "data")
    for number in range(1, 129):
        with log.open("a") as lines:
            print(f"{number:9}", file=lines)
        stat = Stat("file", 10 * number, 0, log.stat().st_ino)
        source = Source(stat, lambda: os.open(log, os.O_RDONLY), pieces, is_log=True)
        pieces = Upload(data, 1, 0).run({"log": source})["log"].pieces
        assert len(pieces) <= 7
    assert b"".join((data / piece.data).read(piece.offset, piece.length) for piece in pieces) == log.read_bytes()
    assert sum(path.stat().st_size for path in tmp_path.glob("data/1/*")) <= 5 * 1280
