"""From a location to its files and their metadata."""

import json
import sys

import pytest

from tests.clicks.files import COLUMNS, METADATA, ROWS, SAVED, SIZES, everything, parquet, put
from tests.storage.failures import fails
from trainyard_checkpoint.storage import locate
from trainyard_trainers.clicks.dataset import open_dataset


@pytest.fixture
def data(tmp_path):
    put(tmp_path / "data/train/a.parquet", parquet())
    put(tmp_path / "data/train/_metadata.json", json.dumps(METADATA))
    put(tmp_path / "data/list.txt", "1\ntrain/a.parquet\n")
    return tmp_path / "data"


def rows_at(location):
    return everything(open_dataset(str(location), SIZES))


@pytest.mark.parametrize("name", ["list.txt", "train", "train/a.parquet"])
def test_a_list_a_folder_and_a_file_read_alike(data, name):
    assert rows_at(data / name) == ROWS


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_lists_and_metadata_read_the_same_however_saved(data, save):
    put(data / "list.txt", save("2\ntrain/a.parquet\ntrain/a.parquet\n"))
    put(data / "train/_metadata.json", save(json.dumps(METADATA, indent=1).replace("cats", "Cats")))
    assert rows_at(data / "list.txt") == ROWS * 2


@pytest.mark.parametrize(
    "text",
    [
        "1\n./data/train/a.parquet",
        "1\n../data/train/a.parquet",
        "1\n{data}/train/a.parquet",
        "1\nfile://{data}/train/a.parquet",
        "1\ntrain\\a.parquet",
        "train/a.parquet",
        'Training files\n# one\n 1;\n"train/a.parquet";',
    ],
)
def test_forms_of_a_list(data, text):
    assert rows_at(put(data / "list.txt", text.format(data=data))) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_path_may_have_any_letters(data, encoding):
    put(data / "train/données.parquet", parquet())
    assert rows_at(put(data / "list.txt", "1\ntrain/données.parquet".encode(encoding))) == ROWS


def test_a_title_in_a_windows_code_page_does_no_harm(data):
    assert rows_at(put(data / "list.txt", "Données\n1\ntrain/a.parquet".encode("cp1252"))) == ROWS


def test_a_path_may_start_at_the_working_directory(data, tmp_path, monkeypatch):
    monkeypatch.chdir(data)
    assert rows_at(put(tmp_path / "lists/list.txt", "1\ntrain/a.parquet")) == ROWS


@pytest.mark.parametrize(
    ("text", "reason", "words"),
    [
        ("", "InvalidData", "names no files"),
        ("0", "InvalidData", "names no files"),
        ("2\ntrain/a.parquet", "InvalidData", "announces 2 files, but names 1"),
        ("1\ntrain/a.parquet\ntrain/a.parquet", "InvalidData", "announces 1 files, but names 2"),
        ("1\ntrain/b.parquet", "DataNotFound", "data/train/b.parquet"),
        ("2\ntrain/a.parquet\ntrain/é.parquet".encode("cp1252"), "InvalidData", "Save the list as UTF-8"),
        ("0" + "\t12" * 39, "InvalidData", "clicks.criteo"),
    ],
)
def test_a_bad_list_is_named(data, text, reason, words):
    with fails(reason, data / "list.txt", words):
        rows_at(put(data / "list.txt", text))


@pytest.mark.parametrize("place", ["", "train", "val"])
def test_a_local_list_names_files_on_s3(bucket, tmp_path, place):
    locate(f"s3://{bucket}/a.parquet").write(parquet())
    put(tmp_path / place / "_metadata.json", json.dumps(METADATA))
    assert rows_at(put(tmp_path / "list.txt", f"1\ns3://{bucket}/a.parquet")) == ROWS


@pytest.mark.parametrize("path", ["train/a.parquet", "./data/train/a.parquet", "/data/train/a.parquet"])
def test_a_list_on_s3_names_files_in_its_bucket(bucket, path):
    folder = locate(f"s3://{bucket}/data")
    (folder / "train/a.parquet").write(parquet())
    (folder / "train/_metadata.json").write(json.dumps(METADATA).encode())
    (folder / "list.txt").write(f"1\n{path}".encode())
    assert rows_at(folder / "list.txt") == ROWS


def test_the_metadata_of_the_other_split_is_passed_over(data, tmp_path):
    file = put(tmp_path / "far/a.parquet", parquet({name: values[:2] for name, values in COLUMNS.items()}))
    put(data / "list.txt", f"1\n{file}")
    with fails("InvalidData", file, "has 2 rows", "train/_metadata.json says 3"):
        rows_at(data / "list.txt")
    put(data / "val/_metadata.json", json.dumps(METADATA | {"file_stats": [{"file_name": "a.parquet", "num_rows": 2}]}))
    assert rows_at(data / "list.txt") == ROWS[:2]


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("{", "is not JSON"),
        ("[]", "must be a JSON object"),
        ('{"cats": [], "CATS": [{}]}', "CATS has two values"),
        ({"cats": None}, "cats must be a list"),
        ({"labels": []}, "has 0 labels"),
        ({"conts": [{"index": -1}]}, "whole number"),
        ({"conts": [{"index": 2}]}, "index 2 twice"),
        ({"conts": [{"index": 4}]}, "uses index 4"),
    ],
)
def test_bad_metadata_is_named(data, document, words):
    file = put(
        data / "train/_metadata.json", document if isinstance(document, str) else json.dumps(METADATA | document)
    )
    with fails("InvalidData", file, words):
        rows_at(data / "list.txt")


def test_a_missing_client_missing_metadata_and_an_unreadable_file_differ(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with fails("StorageClientMissing", "boto3"):
        open_dataset(put(data / "remote.txt", "1\ns3://datasets/a.parquet"), SIZES)
    (data / "train/_metadata.json").unlink()
    with fails("DataNotFound", "needs a _metadata.json", data / "train/_metadata.json", data / "val/_metadata.json"):
        open_dataset(str(data / "list.txt"), SIZES)
    with fails("InvalidData", put(data / "train/a.parquet", "<html>Sign in</html>"), "not a Parquet file"):
        open_dataset(str(data / "list.txt"), SIZES)


def test_a_folder_is_read_in_numeric_order_without_its_litter(tmp_path):
    for key, name in enumerate(["000000_0", "day=2/x.PARQUET", "gen_2.parquet", "gen_10.parquet"]):
        put(tmp_path / name, parquet(COLUMNS | {"C1": [key] * 3}))
    for name in ("_SUCCESS", ".gen_2.parquet.crc", "._gen_2.parquet", "README", "schema.pbtxt", "_temporary/a.parquet"):
        put(tmp_path / name, "")
    assert [keys[0] for _, _, keys in rows_at(tmp_path)[::3]] == [[0], [1], [2], [3]]


def test_a_folder_without_parquet_says_what_it_holds(data):
    with fails("DataNotFound", data, "it holds list.txt, train"):
        rows_at(data)


def test_the_fingerprint_follows_the_content_and_not_the_place(tmp_path):
    def fingerprint(name, content):
        return open_dataset(put(tmp_path / name, content), SIZES).fingerprint

    original = fingerprint("here/a.parquet", parquet())
    assert fingerprint("there/a.parquet", parquet()) == original
    assert fingerprint("here/b.parquet", parquet()) != original
    assert fingerprint("here/a.parquet", parquet({name: values * 2 for name, values in COLUMNS.items()})) != original


@pytest.mark.parametrize(("rows", "swapped"), [(3, 0), (40_000, 0), (40_000, 20_000)])
def test_the_fingerprint_tells_apart_rows_with_the_same_size_and_statistics(tmp_path, rows, swapped):
    columns = {"label": [0.0] * rows, "I1": list(map(float, range(rows))), "C1": [0] * rows, "C2": [0] * rows}
    dense = columns["I1"]
    other = columns | {"I1": dense[:swapped] + dense[swapped:][::-1]}
    first, second = (parquet(each, compression="none", use_dictionary=False) for each in (columns, other))
    assert len(first) == len(second)
    assert len({open_dataset(put(tmp_path / "a.parquet", each), SIZES).fingerprint for each in (first, second)}) == 2


@pytest.mark.parametrize(("name", "most"), [("list.txt", 16 << 20), ("train/_metadata.json", 64 << 20)])
def test_the_size_limits_of_a_list_and_of_metadata(data, name, most):
    content = (data / name).read_bytes()
    put(data / name, content.ljust(most))
    assert rows_at(data / "list.txt") == ROWS
    with fails("InvalidData", put(data / name, content.ljust(most + 1)), f"{most:,} bytes"):
        rows_at(data / "list.txt")
    (data / name).unlink()


def test_the_limit_of_a_path(data):
    assert rows_at(put(data / "list.txt", "train" + "a.parquet".rjust(4091, "/"))) == ROWS
    with fails("InvalidData", "path 1", "4,096 characters"):
        rows_at(put(data / "list.txt", "train" + "a.parquet".rjust(4092, "/")))
