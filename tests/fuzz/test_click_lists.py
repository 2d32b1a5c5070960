"""File lists and _metadata.json. The files that a list names are never read here."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.clicks.files import METADATA, SAVED, put
from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.clicks.reading.file_list import read_file_list
from trainyard_trainers.clicks.reading.metadata import parse_metadata

LIST = "Files\n3\n./data/a.parquet\n../data/b.parquet\ns3://bucket/c.parquet\n"
WIDE = METADATA | {"conts": [{"index": index} for index in range(4, 40_000)]}


def damaged_text(text):
    return st.sampled_from([save(text) for save in SAVED.values()]).flatmap(damaged_bytes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    put((folder := tmp_path_factory.mktemp("lists") / "data") / "a.parquet", "")
    return folder


@given(content=damaged_text(LIST))
@example(content=b"#" * 5000 + b"\na\0.parquet")
@example(content=b"a/" * 100_000)
@example(content=b"9" * 300)
@example(content=b"ftp://a.parquet")
def test_a_list_gives_at_most_a_file_a_line(folder, content):
    file = put(folder / "list.txt", content)
    if not isinstance(files := outcome(lambda: read_file_list(locate(file)), JobError, file), JobError):
        assert 1 <= len(files) <= 1 + sum(content.count(end) for end in b"\n\r\v\f\x1c\x1d\x1e\x85\x28\x29")
        assert not any("\0" in found.uri for found in files)


@given(damaged_text(json.dumps(METADATA)) | damaged_document(METADATA).map(json.dumps).map(str.encode))
@example(json.dumps(WIDE).encode())
def test_metadata_gives_each_column_one_role(content):
    found = outcome(lambda: parse_metadata(locate("/_metadata.json"), content), JobError, "/_metadata.json")
    if not isinstance(found, JobError):
        indices = [found.label, *found.dense, *found.categorical]
        assert len(set(indices)) == len(indices)
        assert min(indices) >= 0
        assert (found.dense, found.categorical) == (sorted(found.dense), sorted(found.categorical))
