"""Reading MNIST's files as people have them."""

import gzip
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.storage.failures import fails
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.mnist.digits import read_digits

PIXELS = bytes(index % 251 for index in range(3 * 784))
IMAGE_NAME, LABEL_NAME = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def idx(shape, values):
    return bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape) + values


IMAGES, LABELS = idx([3, 28, 28], PIXELS), idx([3], bytes([7, 0, 9]))


def folder_of(path, images=IMAGES, labels=LABELS, names=(IMAGE_NAME, LABEL_NAME)):
    folder = locate(path)
    for name, content in zip(names, (images, labels), strict=True):
        (folder / name).write(content)
    return folder


def read(folder):
    images, labels = read_digits(folder, "train")
    assert (images.dtype, images.shape[1:]) == (np.uint8, (28, 28))
    return images.tobytes(), labels.tolist()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "name",
    [
        "train-{0}-idx{1}-ubyte",
        "train-{0}-idx{1}-ubyte.gz",
        "train-{0}.idx{1}-ubyte",
        "TRAIN-{0}-IDX{1}-UBYTE.GZ",
        "train_{0}.idx",
        "train-{0}-idx{1}-ubyte/train-{0}.idx{1}-ubyte",
    ],
)
def test_any_usual_name_is_read_gzipped_or_not(tmp_path, name, pack):
    names = name.format("images", 3), name.format("labels", 1)
    assert read(folder_of(tmp_path, pack(IMAGES), pack(LABELS), names)) == (PIXELS, [7, 0, 9])


def test_a_web_server_is_asked_for_the_usual_names(web):
    web.files |= {"/train-images.idx3-ubyte": IMAGES, f"/{LABEL_NAME}.gz": gzip.compress(LABELS)}
    assert read(locate(web.url)) == (PIXELS, [7, 0, 9])
    with fails("DataNotFound", "t10k-images", "evalData"):
        read_digits(locate(web.url), "t10k")


def test_a_bucket_need_not_be_listable(minio, bucket, monkeypatch):
    for name, value in minio.temporary_keys("s3:GetObject", "s3:PutObject").items():
        monkeypatch.setenv(name, value)
    assert read(folder_of(f"s3://{bucket}")) == (PIXELS, [7, 0, 9])


def test_wrong_keys_are_not_taken_for_missing_files(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with fails("StorageAccessDenied", "AWS_SECRET_ACCESS_KEY"):
        read(locate(f"s3://{bucket}"))


def test_a_missing_file_is_named_beside_what_is_there(tmp_path):
    with fails("DataNotFound", tmp_path, LABEL_NAME, "labels.csv"):
        read(folder_of(tmp_path, names=(IMAGE_NAME, "labels.csv")))


DAMAGE = {
    "it is empty": {"images": b""},
    "empty": {"labels": gzip.compress(b"")},
    "inside its header": {"images": IMAGES[:9]},
    "3 rows need 2,352 bytes, but it has 2,351": {"images": IMAGES[:-1]},
    "gzip data is truncated": {"images": gzip.compress(IMAGES)[:-4]},
    "damaged": {"images": gzip.compress(IMAGES)[:-8] + bytes(8)},
    "0x00000801, not 0x00000803": {"images": LABELS},
    "magic number": {"images": b"<html>Not found</html>"},
    "[32, 32] pixels": {"images": idx([1, 32, 32], bytes(1024))},
    "announces 0 rows": {"images": idx([0, 28, 28], b"")},
    "1 to 1,000,000": {"images": idx([2**32 - 1, 28, 28], b"")},
    "announces 1,000,001 rows": {"labels": idx([1_000_001], bytes(1_000_001))},
    "has 1,000,000 labels": {"labels": idx([1_000_000], bytes(1_000_000))},
    "more than the 3 rows": {"labels": LABELS + b"\0"},
    "as a binary file": {"images": IMAGES.replace(b"\n", b"\r\n")},
    "has 2 labels": {"labels": idx([2], bytes(2))},
    "row 1 has label 10": {"labels": idx([3], bytes([0, 10, 0]))},
}


@pytest.mark.parametrize("words", DAMAGE)
def test_damage_is_named(tmp_path, words):
    with fails("InvalidData", tmp_path, words):
        read(folder_of(tmp_path, **DAMAGE[words]))


@pytest.mark.parametrize(
    "images",
    [gzip.compress(IMAGES) + gzip.compress(bytes(1 << 20)) * 1000, idx([1_000_000, 28, 28], b"")],
    ids=["gzip bomb", "boastful header"],
)
def test_a_small_file_cannot_take_much_memory(tmp_path, images):
    folder = folder_of(tmp_path, images)
    tracemalloc.start()
    try:
        with fails("InvalidData", IMAGE_NAME):
            read(folder)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_a_changed_byte_of_a_gzipped_file_never_gives_other_digits(tmp_path):
    packed = gzip.compress(IMAGES, mtime=0)
    folder = folder_of(tmp_path)

    @given(st.integers(0, len(packed) - 1), st.binary(max_size=2))
    def check(place, replacement):
        (tmp_path / IMAGE_NAME).write_bytes(packed[:place] + replacement + packed[place + 1 :])
        try:
            outcome, _ = read(folder)
        except JobError as error:
            outcome = error.reason
        assert outcome in (PIXELS, "InvalidData")

    check()
