import gzip
import struct

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, outcome
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.mnist.idx import read_idx

IMAGES = b"\0\0\x08\x03" + struct.pack(">3I", 3, 2, 2) + bytes(range(12))


def read(folder, content):
    (file := folder / "images").write_bytes(content)
    return outcome(lambda: read_idx(locate(file), (2, 2)), JobError, str(file))


@given(content=damaged_bytes(IMAGES), pack=st.sampled_from([bytes, gzip.compress]))
def test_what_is_read_is_the_whole_file(tmp_path_factory, content, pack):
    if not isinstance(rows := read(tmp_path_factory.getbasetemp(), pack(content)), JobError):
        assert IMAGES[:4] + struct.pack(">3I", *rows.shape) + rows.tobytes() == content


@given(content=damaged_bytes(gzip.compress(IMAGES, mtime=0)))
def test_damaged_gzip_never_gives_other_rows(tmp_path_factory, content):
    if not isinstance(rows := read(tmp_path_factory.getbasetemp(), content), JobError):
        assert rows.tobytes() == IMAGES[16:]
