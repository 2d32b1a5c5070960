import os
import re

import pytest

from tests.client.test_packing import write
from trainyard.client.code import folder, ignored


def described(root):
    return ignored.describe(folder.scan(root))


def test_the_largest_come_first_and_tools_files_are_not_named(tmp_path):
    noise = [".git/objects/a", "__pycache__/a.pyc", "venv/pyvenv.cfg", ".mypy_cache/a", "a.egg-info/a", "b.pyc"]
    rules = "data/\n*.bin\n*.jpg\nvenv/\n__pycache__/\n.mypy_cache/\n*.egg-info/\n*.pyc"
    write(tmp_path, dict.fromkeys(noise, "x" * 9000) | {".gitignore": rules, ".trainyardignore": "notes"})
    assert described(tmp_path) is None
    files = {"data/a/b": "x" * 2000, "data/c": "x" * 48, "src/train.bin": "x" * 5000, "notes": "x"}
    write(tmp_path, files | {f"images/{number}.jpg": "x" * 100 for number in range(6)})
    assert described(tmp_path) == (
        "src/train.bin (4.9 KiB), data/ (2.0 KiB), images/*.jpg (600 B), notes (1 B). "
        "To include src/train.bin, add the line !train.bin to src/.trainyardignore"
    )


@pytest.mark.parametrize(
    ("rules", "files"),
    [
        ({".gitignore": "data/"}, ["data/a/b"]),
        ({".gitignore": "data/*"}, ["data/a.csv"]),
        ({"data/.gitignore": "*"}, ["data/a.csv"]),
        ({".git/info/exclude": "*.csv"}, ["data/[a]*.csv"]),
        ({".trainyardignore": "*.jpg\n"}, [f"{number}.jpg" for number in range(9)]),
    ],
)
def test_the_advice_works(tmp_path, rules, files):
    write(tmp_path, rules | dict.fromkeys(files, "x"))
    line, file = re.search(r"add the line (\S+) to (\S+)$", described(tmp_path)).groups()
    with open(tmp_path / file, "a") as opened:
        opened.write(line)
    assert set(files) <= set(folder.scan(tmp_path).files)
    assert described(tmp_path) is None


def test_the_list_is_short_and_nobody_is_told_to_pack_a_secret(tmp_path):
    write(tmp_path, {".gitignore": "*", ".env": "x" * 99})
    assert described(tmp_path) == ".env (99 B)"
    write(tmp_path, {f"d{number}/a": "x" * number for number in range(1, 8)})
    assert "d4/ (4 B) and 3 more. To include d7/," in described(tmp_path)


def test_a_huge_folder_is_not_walked_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(ignored, "MAX_MEASURED", 10)
    write(tmp_path, {".gitignore": "*/", "small/a": "x" * 3} | {f"huge/{number}": "x" for number in range(50)})
    os.symlink(tmp_path / "huge", tmp_path / "small/link")
    huge, small = sorted(ignored.largest_first(folder.scan(tmp_path)), key=str)
    assert (str(huge), small.whole) == ("huge/ (at least 5 B)", True)
