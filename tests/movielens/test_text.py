import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.movielens.files import as_rows, read
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.movielens.ratings import lines
from trainyard_trainers.movielens.ratings.header import Header

PLAIN = "userId,movieId,rating,timestamp\n1,10,4.0,99\n1,1234,3.5,99\n2,10,0.5,99\n"
ROWS = [(1, 10, 4.0), (1, 1234, 3.5), (2, 10, 0.5)]
ML_1M = "1::10::4::978300760\n1::1234::3.5::978302109\n2::10::0.5::978301968\n"
ML_100K = ML_1M.replace("::", "\t")
GERMAN = PLAIN.replace(",", ";").replace(".", ",")

SAVED = {
    "plain": PLAIN,
    "semicolons and decimal commas": GERMAN,
    "tabs": PLAIN.replace(",", "\t"),
    "quoted decimal commas": '"userId","movieId","rating"\n"1","10","4"\n"1","1234","3,5"\n"2","10","0,5"',
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line break": PLAIN.strip(),
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n,,,\n \n"),
    "a title": "Ratings of März, by user and movie;;;\n;;;\n" + GERMAN,
    "a line that names the separator": "sep=;\n" + GERMAN,
    "other names": PLAIN.replace("userId,movieId,rating", "USERID, Movie ID ,Rating"),
    "other order": 'rating,note,movie_id,user_id\n4,a,10,1\n3.5,"b,\nc",1234,1\n.5,,10,2\n',
    "an index column": ",userId,movieId,rating\n0,1,10,4\n1,1,1234,3.5\n2,2,10,0.5\n",
    "spaces": PLAIN.replace(",", " , "),
    "trailing separators": PLAIN.replace("\n", ",,\n"),
    "formatted ids": GERMAN.replace("1234", "1.234").replace(";10;", ";10,00;"),
    "MovieLens 1M and 10M": ML_1M,
    "MovieLens 100K": ML_100K,
    "MovieLens 100K from a spreadsheet": ML_100K.replace("\t10\t", '\t"10.0"\t'),
    "MovieLens 1M, edited on Windows": "\r\n" + ML_1M.replace("\n", " \r\n\r\n"),
    "MovieLens 1M under a header": "UserID::MovieID::Rating::Timestamp\n" + ML_1M,
    "tabs under a header in another order": "movieId\tuserId\trating\tt\n10\t1\t4\t9\n1234\t1\t3.5\t9\n10\t2\t.5\t9",
    "joined files": PLAIN.replace("2,10", "userId,movieId,rating,timestamp\n2,10"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("form", SAVED)
def test_reads_the_same_however_it_was_saved_and_divided(tmp_path, monkeypatch, form, encoding):
    (file := tmp_path / "ratings.csv").write_bytes(SAVED[form].encode(encoding))
    assert as_rows(read(file)) == ROWS
    if form != "other order":  # a line break inside quotes must not lie between two pieces
        monkeypatch.setattr(lines, "PIECE_BYTES", 12)
        assert as_rows(read(file)) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n,,\r\n", "is empty"),
        (PLAIN.replace("rating", "score"), "has no column rating: its columns are 'userId', 'movieId', 'score'"),
        (PLAIN.replace("timestamp", "Rating"), "has 2 columns named rating"),
        (PLAIN.partition("\n")[2], "has no column userId: its columns are '1', '10'"),
        (PLAIN.replace("3.5", "good"), "line 3: rating 'good' is not a number"),
        (PLAIN.replace("3.5", ""), "line 3: rating '' is not a number"),
        (PLAIN.replace("3.5", "nan"), "line 3: rating 'nan' is not a number"),
        (PLAIN.replace("3.5", "1e39"), "line 3: rating '1e39' is not a number"),
        (PLAIN.replace("3.5", "3,5"), "line 3: it has 5 cell(s), but the file has 4 columns"),
        (PLAIN.replace("1234,", ""), "line 3: it has 3 cell(s)"),
        (PLAIN.replace("1234", "12.5"), "line 3: movieId '12.5' is not a whole number"),
        (PLAIN.replace("1234", "1.000"), "line 3: movieId '1.000' may be 1 or 1000"),
        (PLAIN.replace("1234", "9" * 19), "does not fit in 64 bits"),
        (PLAIN + "7" * 200_000, "line"),
        (PLAIN.replace("3.5,99", '3.5,"99'), "line 3: a quote is never closed"),
        (PLAIN.replace("1234", str(2**63)), "does not fit in 64 bits"),
        ("Title\n" * 100 + PLAIN, "has no column userId"),
        ("Title".ljust(64 << 10) + "\n" + PLAIN, "has no column userId"),
        (gzip.compress(PLAIN.encode(), mtime=0), "is gzipped"),
        (ML_1M.replace("3.5", "good"), "line 2: rating 'good' is not a number"),
        (ML_1M.replace("::10::4", "::1.000::4"), "line 1: movieId '1.000' may be 1 or 1000"),
        (ML_1M.replace("1::10", "9" * 19 + "::10"), "line 1: userId '9999999999999999999' does not fit"),
        (ML_1M[:-14], "line 3: it has 3 cell(s), but the file has 4 columns"),
        ("1::Toy Story (1995)::Animation\n", "Only ratings.dat and u.data"),
        ("1\t10\t978300760\t4\n", "Add a header"),
        ("item\tuser\tscore\ttime\n" + ML_100K, "has no column userId"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_a_fault_names_file_and_cause(tmp_path, content, cause):
    (file := tmp_path / "ratings.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(JobError) as caught:
        read(file)
    assert (caught.value.reason, caught.value.retry) == ("InvalidData", False)
    assert str(file) in caught.value.message
    assert cause in caught.value.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("content", ["Title\n" + PLAIN + "\n3,4,5,6\n3,4,x,6\n", ML_1M * 2 + "\n3::4::x::6\n"])
def test_line_numbers_count_from_the_start_of_the_file(tmp_path, monkeypatch, content, newline, encoding):
    (file := tmp_path / "ratings.csv").write_bytes(content.replace("\n", newline).encode(encoding))
    for size in range(4, 64, 4):
        monkeypatch.setattr(lines, "PIECE_BYTES", size)
        with pytest.raises(JobError, match="line 8: rating 'x'"):
            read(file)


@settings(max_examples=300)
@given(st.lists(st.from_regex(r"[ +-]?[0-9]{1,4}([.,e][0-9]{0,3})? ?", fullmatch=True), min_size=3, max_size=3))
def test_the_quick_reader_accepts_only_what_the_careful_one_reads_alike(cells):
    header = Header("utf-8", ";", ["userId", "movieId", "rating"], [0, 1, 2], "")
    if quick := lines.parse_quickly(";".join(cells), header):
        user, movie, rating = lines._parse_row(cells, header.places, 3)
        assert as_rows(quick) == [(user, movie, np.float32(rating))]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_piece_may_start_anywhere_in_a_line(tmp_path, monkeypatch, newline, encoding):
    rows = [(user, 7, 3.5) for user in range(6)]
    content = "Été\ntitle,userId,movieId,rating\n" + "".join(f"Amélie,{user},\xa07,3.5\n" for user, *_ in rows)
    content = content.replace("\n", newline).replace("\xa0", " " if encoding == "cp1252" else "\xa0")
    file = tmp_path / "ratings.csv"
    for size in (12, 20, 100):
        monkeypatch.setattr(lines, "PIECE_BYTES", size)
        file.write_bytes(content.encode(encoding))
        assert as_rows(read(file)) == rows
        file.write_bytes(content.replace(",4,", ",x,").encode(encoding))
        with pytest.raises(JobError, match="line 7: userId 'x'"):
            read(file)


def test_a_byte_order_mark_decides_the_order_in_every_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "PIECE_BYTES", 12)
    (file := tmp_path / "ratings.dat").write_bytes(("\ufeff" + ML_1M).encode("utf-16-be"))
    assert as_rows(read(file)) == ROWS


def test_a_header_may_be_the_hundredth_line(tmp_path):
    (file := tmp_path / "ratings.csv").write_text("Title\n" * 99 + PLAIN)
    assert as_rows(read(file)) == ROWS


def test_the_limit_of_a_line_that_leaves_its_piece(tmp_path):
    header = Header("utf-8", ",", ["userId", "movieId", "rating"], [0, 1, 2], "")
    piece = lines.Lines(locate(file := tmp_path / "ratings.csv"), header, 0, 1)
    file.write_text("\n" + "1,10,4".ljust(65_535) + "\n")
    assert as_rows(piece.read()) == ROWS[:1]
    file.write_text("\n" + "1,10,4".ljust(65_536) + "\n")
    with pytest.raises(JobError, match="a line of 65,536 bytes or more"):
        piece.read()
