"""Tar and zip archives of code."""

import gzip
import os
import tarfile
import tempfile
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import EDGES, damaged_bytes, outcome
from tests.installer.packing import Link, tar, zipped
from trainyard_agent import JobError
from trainyard_installer import archives

FILES = {"train.py": b"pass\n" * 9, "мой код/" + "a" * 120: b"\xff", "latest": Link("train.py")}
TAR = tar(FILES | {"copy": Link("train.py", tarfile.LNKTYPE)}, "w")
HEADERS = [start for start in range(0, len(TAR), 512) if TAR[start + 257 : start + 262] == b"ustar"]
NAMES = st.lists(st.sampled_from(["a", "b", ".", "..", ""]), min_size=1, max_size=3).map("/".join)
LINKS = st.builds(Link, NAMES, st.sampled_from([tarfile.SYMTYPE, tarfile.LNKTYPE]))


def with_field(start, offset, value):
    """The archive with a field of one header replaced, and that header's checksum right."""
    header = bytearray(TAR[start : start + 512])
    header[offset : offset + len(value)] = value
    header[148:156] = b" " * 8
    header[148:156] = b"%06o\0 " % sum(header[:512])
    return TAR[:start] + header[:512] + TAR[start + 512 :]


def size(number):
    return 124, tarfile.itn(number, 12, tarfile.GNU_FORMAT)


FIELDS = st.one_of(
    st.sampled_from([edge for edge in [*EDGES, -512, -1024] if edge < 2**80]).map(size),
    st.tuples(st.just(156), st.sampled_from([bytes([kind]) for kind in b"01257LKSxg"])),
    st.tuples(st.integers(0, 500), st.binary(min_size=1, max_size=12)),
)
DAMAGED_TARS = damaged_bytes(TAR[:4096]) | st.builds(lambda at, f: with_field(at, *f), st.sampled_from(HEADERS), FIELDS)


def unpacked(packed):
    """The files, or None if the archive was refused."""
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryFile() as archive:
        (code := Path(root, "code").resolve()).mkdir()
        archive.write(packed)
        refusal = outcome(lambda: archives.unpack(archive, code, "s3://a/b"), JobError, "s3://a/b")
        assert os.listdir(root) == ["code"]
        if refusal:
            assert refusal.reason in ("CodeInvalid", "CodeTooLarge")
            return None
        paths = [Path(folder, name) for folder, folders, files in os.walk(code) for name in folders + files]
        assert all(Path(os.path.realpath(path)).is_relative_to(code) for path in paths)
        return {str(path.relative_to(code)): path.read_bytes() for path in paths if os.path.isfile(path)}


@given(DAMAGED_TARS, st.booleans())
@example(with_field(HEADERS[1], *size(2**32)), True)
@example(with_field(HEADERS[0], *size(-512)), False)
def test_a_tar_with_a_damaged_inside(packed, compress):
    files = unpacked(gzip.compress(packed) if compress else packed)
    assert all(len(content) <= len(packed) for content in (files or {}).values())


@given(st.sampled_from([gzip.compress(TAR, 0, mtime=0), gzip.compress(TAR, mtime=0)]).flatmap(damaged_bytes))
@example(gzip.compress(TAR, 0, mtime=0).replace(b"pass", b"fail"))
def test_damage_under_gzip_never_changes_the_code(packed):
    assert unpacked(packed) in (None, {}, unpacked(TAR))  # zeros are an empty archive


@given(st.sampled_from([zipped(FILES), tar(FILES, "w:bz2"), tar(FILES, "w:xz")]).flatmap(damaged_bytes))
def test_damage_to_another_format_never_changes_a_file(packed):
    assert set((unpacked(packed) or {}).values()) <= {b"pass\n" * 9, b"\xff", b"train.py", b""}


@given(st.dictionaries(NAMES, st.just(b"1") | LINKS, max_size=4), st.sampled_from([tar, zipped]))
def test_no_names_and_links_lead_outside(entries, pack):
    assert set((unpacked(pack(entries)) or {}).values()) <= {b"1"}
