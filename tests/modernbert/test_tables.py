"""Texts in CSV and TSV files."""

import gzip

import pytest

from tests.storage.failures import fails
from trainyard_checkpoint.storage import locate
from trainyard_trainers.modernbert.data.rows import read_rows

TEXTS = ['a0, "é";\n\ta1', "NA", "007"]
QUOTED = '"a0, ""é"";\n\ta1"'


def table(separator=",", end="\n", header=("id", "text", "year")):
    rows = [header, ("1", QUOTED, "1999"), ("2", "NA", ""), ("3", "007", "2001")]
    return "".join(separator.join(row) + end for row in rows)


def read(folder, name, content, column="text"):
    (file := locate(folder / name)).write(content if isinstance(content, bytes) else content.encode())
    return [row.content for row in read_rows(file, column)]


SAVED = {
    "plain.csv": table(),
    "tabs.TSV": table("\t"),
    "tabs.csv": table("\t"),
    "semicolons.csv": table(";", header=("id, if any, of the row", "text", "year")),
    "spaces.csv": table(", "),
    "excel.csv": table(end="\r\n").encode("utf-8-sig"),
    "excel.tsv": table("\t", "\r\n").encode("utf-16"),
    "cr.csv": table(end="\r").rstrip(),
    "blank-lines.csv": "\n,,\n" + table(end="\n\n"),
    "trailing-separators.csv": table(end=",,\n"),
    "index-and-capitals.csv": table(header=("", " Text ", "year")),
    "joined.csv": table().replace("2,NA", "\ufeffid,text,year\n2,NA"),
    "one-column.csv": f"text\n{QUOTED}\nNA\n007\n",
    "packed.csv.gz": gzip.compress(table().encode()),
    "json.csv": '{"text": "a0, \\"é\\";\\n\\ta1"}\n{"text": "NA"}\n{"text": "007"}',
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    assert read(tmp_path, name, SAVED[name]) == TEXTS


def test_text_column_chooses_the_column_and_empty_cells_are_rows(tmp_path):
    assert read(tmp_path, "a.csv", table() + ",,\n", "year") == ["1999", "", "2001", ""]


def test_commas_and_inner_quotes_need_no_quoting_in_a_tsv(tmp_path):
    assert read(tmp_path, "a.tsv", 'text\na0, "a1"\n') == ['a0, "a1"']


FAULTS = {
    "is empty": "\n,,\n",
    "no column text of texts. Its header, line 1, has: id, body, year": table(";", header=("id", "body", "year")),
    "no column text of texts. Its header, line 1, has: type, body": "type,body\ntext,a0\ntext,a1\n",
    "no column text of texts. Its header, line 2, has: input_ids": '\ninput_ids\n"[2, 5, 3]"\n',
    "2 columns named text": table(header=("text", "text", "year")),
    "line 4 has 4 cell(s), but the header has 3": table().replace("NA", "a0, a1"),
    "line 4 has 2 cell(s)": table().replace("NA", "a0\na1"),
    "line 2 has 2 cell(s), but the header has 1": "text\na0, a1\n",
    "line 2 is truncated": table()[:20],
    "line 4 is truncated, or has a quote that does not end its cell": table().replace("NA", '"a0" a1'),
    "Save it as UTF-8": table().encode("cp1252"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_table_is_named(tmp_path, message):
    with fails("InvalidData", tmp_path / "a.csv", message):
        read(tmp_path, "a.csv", FAULTS[message])


def test_the_limit_of_a_row(tmp_path):
    text = "a\n".ljust((16 << 20) - 3, "a")
    assert read(tmp_path, "a.csv", f'text\n"{text}"\nb') == [text, "b"]
    with fails("InvalidData", "line 2 begins a row of over 16,777,216 characters"):
        read(tmp_path, "a.csv", f'text\n"{text}a"\nb')
