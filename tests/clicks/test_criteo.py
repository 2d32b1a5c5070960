import gzip
import json
import math
import os
from pathlib import Path

import pytest

from tests.clicks.files import SAVED, everything, put
from tests.storage.failures import fails
from trainyard_checkpoint.storage import locate
from trainyard_trainers.clicks.criteo import convert, main
from trainyard_trainers.clicks.dataset import open_dataset

REAL = Path(os.environ.get("TRAINYARD_DATA", ""), "criteo/train-10k.txt")
SIZES = [1000] * 26
HEADER = "\t".join(["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))]) + "\n"
FIRST = "\t".join(["1", "7", "-2", *[""] * 11, "0a1b2c3d", *["ffee0011"] * 24, ""]) + "\n"
SECOND = "\t".join(["0", *["1200"] * 13, *["00c0ffee"] * 26]) + "\n"
TEXT = FIRST + SECOND


def key(value):
    """Stored data and trained tables depend on this hash, so it is spelt out again."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return [(value ^ value >> 31) % 1000]


EXPECTED = [
    (1, pytest.approx([math.log(8), -math.log(3), *[0] * 11]), [key(0x0A1B2C3D), *[key(0xFFEE0011)] * 24, [0]]),
    (0, pytest.approx([math.log(1201)] * 13), [key(0xC0FFEE)] * 26),
]
FORMS = {name: save(TEXT) for name, save in SAVED.items()} | {
    "gzip": gzip.compress(TEXT.encode()),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16")),
    "commas": TEXT.replace("\t", ","),
    "spaces": TEXT.replace("\t", " "),
    "padded semicolons": TEXT.replace("\t", " ; "),
    "quotes": "".join('"' + line.replace("\t", '","') + '"\n' for line in TEXT.splitlines()),
    "upper case": TEXT.upper(),
    "header": HEADER + TEXT,
    "numbered header": "\t".join(map(str, range(40))) + "\n" + TEXT,
    "title": "Clicks of 2014" + "\t" * 39 + "\n\n" + HEADER + TEXT,
    "joined files": HEADER + FIRST + HEADER + SECOND,
    "reversed columns": "".join("\t".join(line.split("\t")[::-1]) + "\n" for line in (HEADER + TEXT).splitlines()),
    "index column": f"\t{HEADER}0\t{FIRST}1\t{SECOND}",
    "trailing separator": TEXT.replace("\n", "\t\n"),
    "pandas": TEXT.replace("1200", "1200.0").replace("\t\n", "\tNaN\n"),
    "lost zeros": TEXT.replace("\t00c0", "\tc0"),
}


def converted(tmp_path, content):
    written = convert(put(tmp_path / "raw", content), str(tmp_path / "out"), SIZES, eval_rows=0)
    return everything(open_dataset(written.data, SIZES))


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_text_reads_the_same_however_saved(tmp_path, content):
    assert converted(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no Criteo row"),
        (HEADER, "no Criteo row"),
        (FIRST[2:] + SECOND, "line 1: 39 cells"),
        (SECOND[:60] + "\n" + SECOND, "line 1: 13 cells"),
        (FIRST + "\n" + SECOND[:60], "line 3: 13 cells"),
        (TEXT[:-3], "line 2: it is truncated"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], "gzip data is truncated or damaged"),
        (b"PK\3\4\0\0", "not text"),
        (FIRST + "2" + SECOND[1:], "line 2: label is '2'"),
        ("# A comment\n#DIV/0!" + TEXT[1:], "line 2: label is '#DIV/0!'"),
        (FIRST[1:] + SECOND, "line 1: label is ''"),
        (TEXT.replace("1200", "1.200"), "line 2: I1 is '1.200'"),
        (TEXT.replace("0a1b2c3d", "1.2E+07"), "line 1: C1 is '1.2E+07'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text_is_named_and_leaves_no_file_list(tmp_path, content, words):
    with fails("InvalidData", tmp_path / "raw", words):
        converted(tmp_path, content)
    assert not list(tmp_path.rglob("_file_list.txt"))


def test_the_last_rows_of_several_files_are_held_out_on_s3(bucket, capsys):
    days = [locate(f"s3://{bucket}/day_{day}") for day in range(2)]
    days[0].write(gzip.compress(TEXT.encode() * 2))
    days[1].write(FIRST.encode())
    flags = ["--output", f"s3://{bucket}/out", "--slot-sizes", str(SIZES), "--eval-rows", "2", "--rows-per-file", "2"]
    main([*map(str, days), *flags])
    printed = json.loads(capsys.readouterr().out)
    assert everything(open_dataset(printed["data"], SIZES)) == [*EXPECTED, EXPECTED[0]]
    assert everything(open_dataset(printed["evalData"], SIZES)) == EXPECTED[::-1]


@pytest.mark.parametrize(("sizes", "held_out", "words"), [(SIZES, 2, "leaves none"), ([5], 0, "Criteo has 26")])
def test_impossible_settings_are_refused(tmp_path, sizes, held_out, words):
    with fails("InvalidParameters", words):
        convert(put(tmp_path / "raw", TEXT), str(tmp_path / "out"), sizes, eval_rows=held_out)


@pytest.mark.skipif(not REAL.is_file(), reason="TRAINYARD_DATA names no folder with criteo/train-10k.txt")
def test_real_rows(tmp_path):
    written = convert(str(REAL), str(tmp_path), SIZES, eval_rows=2000)
    raw = [line.split("\t") for line in REAL.read_text().splitlines()[-2000:]]
    expected = [(int(cells[0]), [key(int(cell or "0", 16)) for cell in cells[14:]]) for cells in raw]
    assert [(label, keys) for label, _, keys in everything(open_dataset(written.eval_data, SIZES))] == expected


@pytest.mark.parametrize(
    ("most", "words", "text"),
    [
        (16_383, "line 1: it has 16,384 characters", lambda length: FIRST.rjust(length) + SECOND),
        (19, "no Criteo row in its first 20 lines", lambda titles: "Title\n" * titles + TEXT),
    ],
)
def test_the_limits_of_a_line_and_of_the_heading(tmp_path, most, words, text):
    with fails("InvalidData", words):
        converted(tmp_path, text(most + 1))
    assert converted(tmp_path, text(most)) == EXPECTED


@pytest.mark.parametrize(("cell", "digits", "words"), [("1200", 18, "I1 is"), ("00c0ffee", 16, "C1 is")])
def test_the_limits_of_a_count_and_of_a_key(tmp_path, cell, digits, words):
    with fails("InvalidData", words):
        converted(tmp_path, TEXT.replace(cell, cell.zfill(digits + 1)))
    assert converted(tmp_path, TEXT.replace(cell, cell.zfill(digits))) == EXPECTED
