import functools
import hashlib
import io
import os
import tarfile
from types import SimpleNamespace

import pytest

from tests.installer.packing import Link, tar, zipped
from trainyard_agent import JobError
from trainyard_checkpoint.storage import s3_client
from trainyard_installer import archives, sources

PACKERS = [*(functools.partial(tar, mode=f"w:{kind}") for kind in ("", "gz", "bz2", "xz")), zipped]
FILES = {
    "./train.py": b"pass\r\n",
    "мой код/a b.py": b"\xff",
    "tool.bin": b"x",
    "run": b"#!/bin/sh",
    "inner.zip": zipped({}),
}


def unpack(packed, tmp_path):
    (code := tmp_path / "code").mkdir(exist_ok=True)
    archives.unpack(io.BytesIO(packed), code, "s3://a/b")
    return code


@pytest.mark.parametrize("pack", PACKERS)
def test_files_arrive_whole_and_writable(pack, tmp_path):
    code = unpack(pack(FILES | {"latest/main.py": Link("../train.py")}), tmp_path)
    assert {name: (code / name).read_bytes() for name in FILES} == FILES
    assert (code / "latest/main.py").read_bytes() == FILES["./train.py"]
    assert [(code / name).stat().st_mode & 0o7777 for name in FILES] == [0o664, 0o664, 0o775, 0o775, 0o664]


def test_a_hard_link_becomes_a_copy(tmp_path):
    assert (unpack(tar({"a": b"1", "b": Link("a", tarfile.LNKTYPE)}), tmp_path) / "b").read_bytes() == b"1"


@pytest.mark.parametrize("pack", [tar, zipped])
@pytest.mark.parametrize(
    "entries",
    [
        {"../out": b""},
        {"a/../../out": b""},
        {"{root}/out": b""},
        {"up": Link("..")},
        {"up": Link("{root}"), "up/out": b""},
        {"up": Link(".."), "up/out": Link("code")},
        {"here": Link("."), "up": Link("here/..")},
    ],
    ids=str,
)
def test_nothing_lands_or_points_outside(pack, entries, tmp_path):
    placed = {
        name.format(root=tmp_path): Link(to.target.format(root=tmp_path)) if isinstance(to, Link) else to
        for name, to in entries.items()
    }
    with pytest.raises(JobError, match="s3://a/b cannot be unpacked") as raised:
        unpack(pack(placed), tmp_path)
    assert (raised.value.reason, os.listdir(tmp_path)) == ("CodeInvalid", ["code"])


@pytest.mark.parametrize("member", [Link("/etc/passwd", tarfile.LNKTYPE), Link("", tarfile.FIFOTYPE)])
def test_what_is_no_file_of_the_archive_is_refused(member, tmp_path):
    with pytest.raises(JobError, match="cannot be unpacked"):
        unpack(tar({"odd": member}), tmp_path)


@pytest.mark.parametrize("pack", [tar, zipped])
@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 4), ("MAX_ENTRIES", 2)])
def test_the_limits_are_exact(pack, limit, value, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, limit, value)
    unpack(pack({"a": b"12", "b": b"34"}), tmp_path)
    with pytest.raises(JobError) as raised:
        unpack(pack({"a": b"12", "b": b"34", "c": b"5"}), tmp_path)
    assert raised.value.reason == "CodeTooLarge"


def test_a_hard_link_may_name_itself_or_a_symbolic_link(tmp_path):
    links = {"./a": Link("a", tarfile.LNKTYPE), "b": Link("a"), "c": Link("b", tarfile.LNKTYPE)}
    code = unpack(tar({"a": b"1"} | links), tmp_path)
    assert [(code / name).read_bytes() for name in "abc"] == [b"1"] * 3


def test_hard_links_count_towards_the_size(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 3)
    with pytest.raises(JobError, match="holds more than"):
        unpack(tar({"a": b"12", "b": Link("a", tarfile.LNKTYPE)}), tmp_path)


def test_a_damaged_header_is_not_taken_for_the_end(tmp_path):
    with pytest.raises(JobError, match="the header at byte 1,024 is damaged"):
        unpack(tar({"first": b"1", "second": b"2"}, "w").replace(b"second", b"secone"), tmp_path)


def test_the_limit_on_a_name_is_exact(tmp_path):
    name = "./" * (archives.MAX_PATH // 2 - 1) + "ab"
    assert (unpack(tar({name: b"1"}), tmp_path) / "ab").exists()
    with pytest.raises(JobError, match="longer than 4,096 characters"):
        unpack(tar({name + "c": b"1"}), tmp_path)


def test_the_limit_on_a_header_is_exact(tmp_path):
    def commented(size):
        member = tarfile.TarInfo("a")
        member.pax_headers = {"comment": "x" * (size - len(f"{size} comment=\n"))}
        return member.tobuf() + bytes(1024)

    assert (unpack(commented(archives.MAX_HEADER_BYTES), tmp_path) / "a").exists()
    with pytest.raises(JobError, match="claims 1,048,577 bytes"):
        unpack(commented(archives.MAX_HEADER_BYTES + 1), tmp_path)


def test_the_limit_on_a_download_is_exact(tmp_path, monkeypatch):
    packed = tar({"a": b"1"})
    answer = {"ContentLength": sources.MAX_ARCHIVE_BYTES, "Body": io.BytesIO(packed)}
    client = SimpleNamespace(get_object=lambda **_: answer)
    monkeypatch.setattr(s3_client, "connection", lambda: SimpleNamespace(client=client))
    assert sources.from_s3("s3://a/b", None, tmp_path) == {"digest": hashlib.sha256(packed).hexdigest()}
    answer["ContentLength"] += 1
    with pytest.raises(JobError, match="the limit is 1 GiB"):
        sources.from_s3("s3://a/b", None, tmp_path)


@pytest.mark.parametrize("kind", ["gz", "bz2", "xz"])
@pytest.mark.parametrize("zeros", [4, 512, 10240])
def test_the_zeros_that_a_tape_or_a_pipe_is_padded_with_do_no_harm(tmp_path, kind, zeros):
    assert (unpack(tar({"a.py": b"pass"}, f"w:{kind}") + bytes(zeros), tmp_path) / "a.py").read_bytes() == b"pass"
