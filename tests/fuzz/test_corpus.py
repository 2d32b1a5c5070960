"""ModernBERT's JSON and CSV rows, and the tokens that are cached from them."""

import csv
import gzip
import json
import shutil

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from tests.modernbert import tiny
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.modernbert.data import json_rows
from trainyard_trainers.modernbert.data.corpus import load_corpus
from trainyard_trainers.modernbert.data.rows import read_rows
from trainyard_trainers.modernbert.data.vocabulary import Vocabulary

VOCABULARY = Vocabulary(tiny.tokenizer())
ROWS = [{"text": "a0 é b1", "year": -1.5e3}, {"input_ids": [2, 5, 3, 0], "attention_mask": [1, 1, 1, 0]}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
DAMAGED = st.sampled_from([LINES.encode(), json.dumps(ROWS).encode("utf-16")]).flatmap(damaged_bytes)
TABLE = 'id,text\r\n1,"a0, ""é""\nb1"\r\n2,a1\r\n'
TABLES = [TABLE.encode(), TABLE.replace(",", "\t").encode("utf-16"), gzip.compress(TABLE.encode(), mtime=0)]
ODD_ROWS = damaged_document(ROWS).map(json.dumps).map(str.encode)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield folder / "rows"


def load(file):
    return load_corpus([locate(file)], "text", VOCABULARY, 4)


@given(content=DAMAGED | ODD_ROWS | DAMAGED.map(gzip.compress) | damaged_bytes(gzip.compress(LINES.encode(), mtime=0)))
@example(content=b'{"input_ids": [%s]}' % (b"9" * 4000))
@example(content=b'{"%s": 1}' % (b"a" * 4000))
def test_every_row_has_a_token_to_predict(file, content):
    shutil.rmtree(file.parent / "trainyard", ignore_errors=True)
    file.write_bytes(content)
    if not isinstance(corpus := outcome(lambda: load(file), JobError, str(file)), JobError):
        assert len(corpus) > 0
        assert corpus.tokens.min() >= 0
        assert all(len(corpus[row]) <= 4 and VOCABULARY.is_ordinary[corpus[row]].any() for row in range(len(corpus)))


@given(content=DAMAGED | ODD_ROWS, chunk=st.integers(1, 20))
def test_rows_do_not_depend_on_where_a_read_ends(file, content, chunk):
    def read():
        found = outcome(lambda: list(json_rows.json_rows(locate(file))), JobError, str(file))
        return "refused" if isinstance(found, JobError) else json.dumps(found)

    file.write_bytes(content)
    whole = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "CHUNK", chunk)
        assert read() == whole


@given(content=st.sampled_from(TABLES).flatmap(damaged_bytes))
@example(content=b'""\n""\n')
@example(content=b"a" * 200_000)
def test_a_damaged_table_gives_texts_or_is_named(file, content):
    (table := file.with_suffix(".csv")).write_bytes(content)
    if not isinstance(rows := outcome(lambda: list(read_rows(locate(table), "text")), JobError, str(table)), JobError):
        assert all(isinstance(row.content, str) for row in rows)


@given(texts=st.lists(st.text('a,;\t"\r\n é').map("b{}".format)), delimiter=st.sampled_from(",;\t"))
def test_a_table_gives_back_the_texts_that_were_written(file, texts, delimiter):
    with (table := file.with_suffix(".csv")).open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    assert [row.content for row in read_rows(locate(table), "text")] == texts


@given(name=st.sampled_from(["facts.json", "bounds", "tokens"]), data=st.data())
def test_a_damaged_cache_gives_whole_rows_or_is_named(file, name, data):
    shutil.rmtree(file.parent / "trainyard", ignore_errors=True)
    file.write_text(LINES)
    load(file)
    [part] = file.parent.glob(f"trainyard/tokens-*/{name}")
    if (content := data.draw(st.none() | damaged_bytes(part.read_bytes()))) is None:
        part.unlink()
    else:
        part.write_bytes(content)
    if not isinstance(corpus := outcome(lambda: load(file), JobError, str(part.parent)), JobError):
        assert sum(len(corpus[row]) for row in range(len(corpus))) == len(corpus.tokens) == 7
        assert "rows of 7 tokens" in corpus.describe()
