"""Ranges of rows, and the thread that reads them ahead."""

import itertools
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clicks.files import COLUMNS, ROWS, SIZES, listed, parquet, put
from tests.storage.failures import fails
from trainyard_trainers.clicks.dataset import open_dataset
from trainyard_trainers.clicks.reading import cursor, prefetch
from trainyard_trainers.loop.order import share

KEY = st.none() | st.integers(0, 9)
ROW = st.tuples(st.integers(0, 1), st.none() | st.integers(-9, 9), KEY, st.none() | st.lists(KEY, max_size=3))
SCHEMA = pa.schema({"label": pa.int8(), "I1": pa.float32(), "C1": pa.int32(), "C2": pa.list_(pa.int64())})


@pytest.fixture
def dataset(tmp_path):
    return open_dataset(put(tmp_path / "a.parquet", parquet()), SIZES)


def present(keys):
    return [key for key in keys or () if key is not None]


@settings(max_examples=50)
@given(st.lists(st.lists(ROW, max_size=9), min_size=1, max_size=4).filter(any), st.integers(1, 9), st.data())
def test_any_ranges_give_their_rows_however_the_files_are_cut(files, group_rows, data):
    expected = [(label, [x or 0], [present([one]), present(many)]) for file in files for label, x, one, many in file]
    ends = st.integers(0, len(expected))
    ranges = data.draw(st.lists(st.tuples(ends, ends).map(lambda pair: range(*sorted(pair))), min_size=1, max_size=8))
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(cursor, "BLOCK_ROWS", 2):
        for number, rows in enumerate(files):
            table = pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)
            put(Path(folder, f"{number}.parquet"), parquet(table, row_group_size=group_rows))
        batches = list(open_dataset(folder, SIZES).read(ranges))
    assert [listed(rows, 2) for rows in batches] == [expected[wanted.start : wanted.stop] for wanted in ranges]
    for rows in batches:
        assert [array.dtype for array in rows] == [np.float32, np.float32, np.int64, np.int32]
        assert all(array.flags.c_contiguous and array.flags.writeable for array in rows)
        assert rows.dense.shape == (len(rows.labels), 1)


def test_one_file_serves_more_ranks_than_it_has_rows(dataset):
    parts = [share(range(3), rank, 5) for rank in range(5)]
    batches = [next(dataset.read([range(part.start, part.stop)])) for part in parts]
    assert [row for rows in batches for row in listed(rows, 2)] == ROWS


def test_a_resume_reads_no_earlier_file_and_an_error_comes_in_its_turn(tmp_path):
    for name in "ab":
        put(tmp_path / f"{name}.parquet", parquet())
    dataset = open_dataset(str(tmp_path), SIZES)
    (tmp_path / "a.parquet").unlink()
    batches = dataset.read([range(4, 6), range(2)])
    assert listed(next(batches), 2) == ROWS[1:]
    with fails("DataNotFound", "a.parquet"):
        next(batches)


def test_a_flipped_byte_is_found_by_the_page_checksum(tmp_path):
    content = parquet(COLUMNS, write_page_checksum=True, compression=None)
    file = put(tmp_path / "a.parquet", content.replace(np.float64(1.5).tobytes(), np.float64(1.25).tobytes()))
    with fails("InvalidData", file, "checksum"):
        next(open_dataset(file, SIZES).read([range(3)]))


@pytest.mark.parametrize("rows", [range(2, 4), range(-1, 1), range(0, 3, 2)])
def test_a_range_outside_the_data_is_refused(dataset, rows):
    with pytest.raises(IndexError):
        next(dataset.read([rows]))


@pytest.mark.parametrize(("limit", "value"), [("AHEAD_BATCHES", 8), ("AHEAD_BYTES", 8 * 96)])
def test_reading_ahead_is_bounded_and_ends_on_close(dataset, monkeypatch, limit, value):
    monkeypatch.setattr(prefetch, limit, value)
    asked, far_ahead, before = itertools.count(1), threading.Event(), set(threading.enumerate())

    def endless():
        while True:
            if next(asked) == 8:
                far_ahead.set()
            yield range(3)

    batches = dataset.read(endless())
    assert listed(next(batches), 2) == ROWS
    assert far_ahead.wait(60)
    batches.close()
    assert next(asked) <= 11
    assert set(threading.enumerate()) <= before


def test_a_reader_left_open_is_stopped_before_the_interpreter_ends(tmp_path):
    program = f"""
import atexit, itertools, sys, threading
atexit.register(lambda: print(threading.active_count()))
from trainyard_trainers.clicks.dataset import open_dataset
print(threading.active_count())
batches = open_dataset(sys.argv[1], {SIZES}).read(itertools.repeat(range(3)))
next(batches)
"""
    output = subprocess.check_output([sys.executable, "-c", program, put(tmp_path / "a.parquet", parquet())])
    assert output.split() == [b"1", b"1"]
