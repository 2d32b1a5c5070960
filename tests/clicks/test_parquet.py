from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.clicks.files import COLUMNS, parquet, put
from tests.storage.failures import fails
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_trainers.formats import parquet as module
from trainyard_trainers.formats.parquet import Footer


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"PA", "is truncated"),
        (parquet()[:-20], "is truncated"),
        (b"label,I1\n0,1\n", "is not a Parquet file"),
        (parquet()[:-200] + b"\xff" * 192 + parquet()[-8:], "cannot be read as Parquet"),
    ],
    ids=["empty", "tiny", "truncated", "text", "footer"],
)
def test_a_bad_file_is_named(tmp_path, content, words):
    with fails("InvalidData", tmp_path / "a", words):
        Footer.read(locate(put(tmp_path / "a", content)))


def test_a_storage_error_keeps_its_reason_through_arrow(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "WHOLE_GROUP_BYTES", 0)
    footer = Footer.read(locate(put(tmp_path / "a", parquet())))
    assert next(footer.batches(0, list(COLUMNS), 3)).to_pydict() == COLUMNS
    (tmp_path / "a").unlink()
    with fails("DataNotFound", tmp_path / "a"):
        next(footer.batches(0, list(COLUMNS), 3))


def test_threads_share_a_file_on_s3(bucket):
    file = locate(f"s3://{bucket}/a")
    file.write(parquet({"a": range(1600), "b": range(0, -1600, -1)}, row_group_size=100))
    footer = Footer.read(file)
    with ThreadPoolExecutor(4) as pool:
        groups = list(pool.map(lambda group: next(footer.batches(group, ["b"], 100)), range(16)))
    assert [-value for group in groups for value in group["b"].to_pylist()] == list(range(1600))


@pytest.fixture
def requests(monkeypatch):
    lengths, real = [], LocalPath.open
    monkeypatch.setattr(LocalPath, "open", lambda file, start, size: lengths.append(size) or real(file, start, size))
    return lengths


def test_a_small_row_group_is_one_request(tmp_path, requests):
    footer = Footer.read(locate(put(tmp_path / "a", parquet())))
    requests.clear()
    assert [batch.num_rows for batch in footer.batches(0, list(COLUMNS), 2)] == [2, 1]
    assert len(requests) == 1


def test_a_huge_row_group_is_streamed(tmp_path, requests, monkeypatch):
    monkeypatch.setattr(module, "WHOLE_GROUP_BYTES", 1 << 20)
    values = np.random.default_rng(0).random(1 << 20)
    footer = Footer.read(locate(put(tmp_path / "a", parquet({"a": values}, use_dictionary=False))))
    batches = footer.batches(0, ["a"], 1000)
    first = next(batches)
    assert sum(requests) < footer.size / 3
    assert np.array_equal(np.concatenate([batch["a"].to_numpy() for batch in (first, *batches)]), values)
