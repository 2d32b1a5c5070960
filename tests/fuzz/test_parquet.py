"""Damaged Parquet, through each of its three readers."""

import io

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.clicks.files import parquet, put
from tests.fuzz.harness import damaged_bytes, outcome
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.clicks.dataset import open_dataset
from trainyard_trainers.formats.parquet import Footer
from trainyard_trainers.modernbert.data.rows import read_rows
from trainyard_trainers.movielens.ratings.parquet import pieces_of_parquet
from trainyard_trainers.movielens.ratings.rows import Ratings

OPTIONS = {"row_group_size": 2, "store_schema": False, "compression": "none"}
CLICKS = parquet({"label": [0.0, 1.0, 1.0], "I1": [1.5, None, 2.0], "C1": [[0], [], [9, 3]]}, **OPTIONS)
RATINGS = parquet({"userId": [1, 2, 3], "movieId": [4, 5, 6], "rating": [0.5, 4.0, 5.0]}, **OPTIONS)
TEXTS = parquet({"input_ids": [[5], [6, 7], None], "attention_mask": [[1], [1, 0], None]}, **OPTIONS)


def footer_start(content):
    return len(content) - 8 - int.from_bytes(content[-8:-4], "little")


def changed(content, place, value):
    return content[:place] + bytes([value]) + content[place + 1 :]


def without_its_first_page(content):
    """The page's kind becomes one that Arrow skips."""
    start = pq.read_metadata(io.BytesIO(content)).row_group(0).column(0).data_page_offset
    return changed(content, start + 1, 43)


def damaged(content):
    """One changed byte most often leaves a footer that still parses."""
    start = footer_start(content)
    footers = damaged_bytes(content[start:-8]).map(lambda it: it + len(it).to_bytes(4, "little") + b"PAR1")
    places = st.integers(start, len(content) - 9) | st.integers(0, start)
    return st.builds(changed, st.just(content), places, st.integers(0, 255)) | footers.map(content[:start].__add__)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("parquet") / "a.parquet"


def test_no_chunk_that_contradicts_the_schema_reaches_pyarrow(file):
    """Some of these aborted the process: another physical type, or a histogram of levels of another length."""
    content, messages = parquet({"a": [[1], []]}, store_schema=False), ""
    for place in range(footer_start(content), len(content) - 8):
        for bit in (2, 16):
            put(file, changed(content, place, content[place] ^ bit))
            messages += str(outcome(lambda: Footer.read(locate(file)).row_group(0), JobError, str(file)))
    assert "histogram size mismatch" in messages
    assert "contradicts itself" in messages


@given(content=damaged(CLICKS))
@example(content=without_its_first_page(CLICKS))
def test_clicks_stay_within_their_limits(file, content):
    def read():
        dataset = open_dataset(put(file, content), [10])
        return dataset.rows, *dataset.read([range(dataset.rows)])

    if not isinstance(found := outcome(read, JobError, str(file)), JobError):
        count, (labels, dense, keys, lengths) = found
        assert (len(labels), len(dense), len(lengths), len(keys)) == (count, count, count, lengths.sum())
        assert np.isfinite(dense).all()
        assert ((labels >= 0) & (labels <= 1)).all()
        assert set(keys) <= set(range(10))


@given(content=damaged(RATINGS))
@example(content=without_its_first_page(RATINGS))
def test_ratings_are_all_there_and_finite(file, content):
    def read():
        return Ratings.joined([piece.read() for piece in pieces_of_parquet(locate(put(file, content)))])

    if not isinstance(found := outcome(read, JobError, str(file)), JobError):
        assert [len(column) for column in found] == [3] * 3
        assert np.isfinite(found.values).all()


@given(content=damaged(TEXTS))
@example(content=without_its_first_page(TEXTS))
def test_token_rows_are_all_there(file, content):
    found = outcome(lambda: list(read_rows(locate(put(file, content)), "text")), JobError, str(file))
    if not isinstance(found, JobError):
        assert [row.place for row in found] == [f"{file}: row {number}" for number in (1, 2, 3)]
