"""Finding, reading and caching the splits."""

import gzip
import io
import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from tests.modernbert import tiny
from tests.storage.failures import fails
from trainyard.api.trainers.modernbert import Modernbert
from trainyard_checkpoint.storage import locate
from trainyard_trainers.loop.group import Group
from trainyard_trainers.modernbert.data import json_rows
from trainyard_trainers.modernbert.data.corpus import load_corpus
from trainyard_trainers.modernbert.data.loading import load_data
from trainyard_trainers.modernbert.data.splits import files_beside, own_files
from trainyard_trainers.modernbert.data.vocabulary import Vocabulary

VOCABULARY = Vocabulary(tiny.tokenizer())
TEXTS = ["a0 a1", "b0 é\u2028b1 b2"]
TOKENS = [[2, 5, 6, 3], [2, 8, 1, 9, 10, 3]]
ROWS = [{"text": text, "year": None} for text in TEXTS]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
PADDED = [[*row, *[0] * (8 - len(row))] for row in TOKENS]


def parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content, row_group_size=1)
    return content.getvalue()


def load(file, column="text", length=128, vocabulary=VOCABULARY):
    return load_corpus([locate(str(file))], column, vocabulary, length)


def tokens(corpus):
    return [corpus[row].tolist() for row in range(len(corpus))]


SAVED = {
    "plain": LINES.encode(),
    "bom": LINES.encode("utf-8-sig"),
    "utf-16": LINES.encode("utf-16"),
    "utf-16-unmarked": LINES.encode("utf-16-be"),
    "crlf-and-blank-lines": f"\n{LINES} \n".replace("\n", "\r\n\r\n").encode(),
    "cr": LINES.replace("\n", "\r").rstrip().encode(),
    "joined": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES.split("\n")),
    "gzip": gzip.compress(LINES.encode("utf-16")),
    "array": json.dumps(ROWS, indent=2).encode(),
    "capitals": LINES.replace('"text"', '"Text "').encode(),
    "half-a-surrogate": LINES.replace("é", r"\ud83d").encode(),
    "ids": "\n".join(json.dumps({"input_ids": row}) for row in PADDED).encode(),
    "parquet": parquet(TEXT=TEXTS),
    "parquet-binary": parquet(text=[text.encode() for text in TEXTS]),
    "parquet-ids": parquet(
        input_ids=[[token or 7 for token in row] for row in PADDED],
        attention_mask=[[int(token > 0) for token in row] for row in PADDED],
        labels=PADDED,
    ),
}


@pytest.mark.parametrize("chunk", [1, 1 << 20])
@pytest.mark.parametrize("form", SAVED)
def test_rows_read_the_same_however_they_were_saved(form, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "CHUNK", chunk)
    (tmp_path / "rows").write_bytes(SAVED[form])
    assert tokens(load(tmp_path / "rows")) == TOKENS


FAULTS = {
    "is empty": b"",
    "is empty.": b"\r\n",
    "line 2 is truncated": LINES.encode()[:-9],
    "never closed": json.dumps(ROWS).encode()[:-1],
    "gzip data is truncated": gzip.compress(LINES.encode())[:-9],
    "before the footer": parquet(text=TEXTS)[:-9],
    "line 1 is not a JSON object": b"text,year\na0,1\n",
    "Save it as UTF-8": '{"text": "é"}'.encode("cp1252"),
    "no column text or input_ids. It has: body, year": LINES.replace("text", "body").encode(),
    "no column text or input_ids. It has: body.": parquet(body=TEXTS),
    "line 3 holds a value of type int": f'{LINES}{{"text": 1}}'.encode(),
    "row 1 holds a list with a value of type str": parquet(text=[TEXTS]),
    "row 2 has token 53": parquet(input_ids=[[5], [53]]),
    "attention_mask is not a list as long": parquet(input_ids=[[5]], attention_mask=[[1, 1]]),
    "line 1 has too long a number": b'{"id": %s}' % (b"9" * 4301),
    "line 1 has too long a number, or is nested too deeply": b'{"id": %s}' % (b"[" * 100_000 + b"]" * 100_000),
    "none of the 2 rows": parquet(text=[None, ""]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_named(message, tmp_path):
    (tmp_path / "rows").write_bytes(FAULTS[message])
    with fails("InvalidData", tmp_path / "rows", message):
        load(tmp_path / "rows")


def test_empty_rows_are_skipped_and_long_ones_keep_their_closing_token(tmp_path):
    corpus = load(tiny.write_texts(tmp_path / "rows", [None, "", TEXTS[0], " \n", "[SEP]", "a0 " * 9]), length=5)
    assert (tokens(corpus), corpus.skipped, corpus.cut) == ([TOKENS[0], [2, 5, 5, 5, 3]], 4, 1)


@pytest.mark.parametrize(
    ("files", "given", "expected"),
    [
        ({"train": 5, "validation": 2, "test": 1, "README.md": 9}, {}, [5, 2, 1]),
        ({"Train/a": 5, "Train/b/c": 4, "Train/_SUCCESS": 0, "pubmed_dev.jsonl": 2, "other": 7}, {}, [9, 2, 0]),
        ({"train-00000-of-00002.parquet": 1, "train-00001-of-00002.parquet": 2, "eval/x": 4}, {}, [3, 4, 0]),
        ({"part-0": 30, "part-1": 10, ".part-0.crc": 0}, {}, [38, 2, 0]),
        ({"all": 20_020}, {}, [19_020, 1000, 0]),
        ({"a": 5, "b": 2, "c": 1}, {"eval_data": "b", "test_data": "c"}, [5, 2, 1]),
        ({"train": 5, "test": 2}, {"data": "train", "eval_data": "test"}, [5, 2, 0]),
    ],
)
def test_splits_are_found(files, given, expected, tmp_path):
    for name, count in files.items():
        tiny.write_texts(tmp_path / name, tiny.texts(count))
    parameters = Modernbert(**{name: str(tmp_path / path) for name, path in ({"data": ""} | given).items()})
    found = load_data(parameters, VOCABULARY, 128, Group(0, 1, torch.device("cpu")))
    assert [len(corpus or ()) for corpus in found] == expected


def test_a_missing_split_is_named(tmp_path):
    tiny.write_texts(tmp_path / "eval.jsonl", TEXTS)
    with fails("DataNotFound", "no train split", "eval.jsonl"):
        load_data(Modernbert(data=str(tmp_path)), VOCABULARY, 128, Group(0, 1, torch.device("cpu")))


def test_the_cache_follows_the_source_and_the_tokenizer(bucket, monkeypatch):
    file, filler = locate(f"s3://{bucket}/train"), b" " * 100_000
    file.write(filler + b'{"text": "a0"}' + filler)
    assert tokens(load(file)) == [[2, 5, 3]]
    with monkeypatch.context() as again:
        again.setattr(VOCABULARY, "encode", lambda rows: pytest.fail("it was tokenised twice"))
        assert tokens(load(file)) == [[2, 5, 3]]
    file.write(filler + b'{"text": "a1"}' + filler)
    assert tokens(load(file)) == [[2, 6, 3]]
    assert tokens(load(file, vocabulary=Vocabulary(tiny.tokenizer(["a1"])))) == [[2, 5, 3]]


def test_memory_does_not_grow_with_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "CHUNK", 1 << 12)
    peaks = []
    for count in (2_100, 12_000):
        (tmp_path / "rows").write_text(json.dumps([{"text": "a0 " * 20}] * count))
        tracemalloc.start()
        assert len(load(tmp_path / "rows")) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_file_belongs_to_the_first_split_in_its_path(tmp_path):
    paths = {
        "train": ["data/train-00000-of-00001.parquet", "train/test-tubes.jsonl"],
        "eval": ["data/validation-00000-of-00001.parquet"],
        "test": ["data/test-00000-of-00001.parquet", "en/test/0.parquet"],
    }
    for path in ["README.md", ".cache/data/train.lock", *(path for own in paths.values() for path in own)]:
        tiny.write_texts(tmp_path / path, TEXTS)
    for split, own in paths.items():
        for find in (own_files, files_beside):
            assert find(locate(str(tmp_path)), split) == [locate(str(tmp_path / path)) for path in own]


def test_the_limit_of_a_json_row(tmp_path):
    file = locate(tmp_path / "rows")
    file.write(b'\n{"text": "a0"'.ljust(64 << 20) + b"}\n")
    assert list(json_rows.json_rows(file)) == [(2, {"text": "a0"})]
    file.write(b'\n{"text": "a0"'.ljust((64 << 20) + 1) + b"}\n")
    with fails("InvalidData", "line 2 has over 67,108,864 characters"):
        list(json_rows.json_rows(file))
    file.delete()
