import io
import os
import subprocess
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainyard.client import TrainyardError
from trainyard.client.code import archive, folder

NAMES = ["a.py", "a.log", "d/a.py", "d/a.log", "d/e/a.py", "d/e/a.log", "e/a.py", "e/d/b c"]
PATTERNS = ["*", "*.log", "d", "d/", "/e", "e/", "d/*", "**/e", "a.py", "/a.py", "d/**", "*/", "b c", "[", "# a.py"]
PATTERNS += ["*.*o*g", "***.p*", "*d*/*?*y", "**/d/**/a.*", "**/*/**/e/**", "*/**/*/**/b*"]
RULES = st.lists(st.tuples(st.sampled_from(["", "!"]), st.sampled_from(PATTERNS)).map("".join), max_size=4)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("repository"), dict.fromkeys(NAMES, ""))
    subprocess.run(["git", "init", "-q", root], check=True)
    return root


@settings(max_examples=150)
@given(RULES, RULES, RULES)
def test_it_ignores_what_git_does(repository, exclude, outer, inner):
    rules = {".git/info/exclude": exclude, ".gitignore": outer, "d/.gitignore": inner}
    write(repository, {name: "\r\n".join(lines) for name, lines in rules.items()})
    words = ["git", "-c", "core.excludesFile=", "ls-files", "-oz", "--exclude-standard"]
    listed = subprocess.check_output(words, cwd=repository, text=True).split("\0")[:-1]
    assert sorted(folder.scan(repository).files) == sorted(listed)


def test_rules_above_and_rules_of_our_own(tmp_path):
    files = ["p/a.log", "p/b.log", "p/c", "p/env/pyvenv.cfg", "p/__pycache__/x", "scratch/a.py", ".git/HEAD"]
    rules = {".gitignore": "*.log\nscratch/", "p/.trainyardignore": "\ufeff!b.log\nc"}
    write(tmp_path, dict.fromkeys(files, "") | rules)
    assert folder.scan(tmp_path / "p").files == [".trainyardignore", "b.log"]
    assert folder.scan(tmp_path / "scratch").files == ["a.py"]


def test_the_archive_depends_only_on_names_contents_and_exec_bits(tmp_path):
    packed = []
    for copy, mode in (("one", 0o700), ("two", 0o775)):
        root = write(tmp_path / copy, {"run": "x", "d/模型 $(A).py": "y"})
        (root / "run").chmod(mode)
        os.utime(root / "run", (mode, mode))
        (root / "d/link").symlink_to(root / "run")
        os.mkfifo(root / "pipe")
        packed.append(archive.pack(folder.scan(root), io.BytesIO(), 10**6).file.read())
    assert packed[0] == packed[1]
    with tarfile.open(fileobj=io.BytesIO(packed[0])) as tar:
        assert tar.getnames() == ["d", "d/link", "d/模型 $(A).py", "run"]
        assert (tar.getmember("run").mode, tar.getmember("d/link").linkname) == (0o755, "../run")


def test_too_many_files(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MAX_ENTRIES", 5)
    assert len(folder.scan(write(tmp_path, {f"images/{number}": "" for number in range(4)})).entries) == 5
    with pytest.raises(TrainyardError, match=r"more than 5 files.* images/"):
        folder.scan(write(tmp_path, {"images/last": ""}))


def test_too_many_bytes(tmp_path):
    os.truncate(write(tmp_path, {"a": ""}) / "a", 2**30)
    assert folder.scan(tmp_path).size == 2**30
    with pytest.raises(TrainyardError, match=r"1\.0 GiB at most"):
        folder.scan(write(tmp_path, {"b": "x"}))


def test_too_many_levels(tmp_path):
    assert folder.scan(write(tmp_path, {"d/" * 256 + "a": ""})).files == ["d/" * 256 + "a"]
    with pytest.raises(TrainyardError, match="d/ holds folders more than 256 deep"):
        folder.scan(write(tmp_path, {"d/" * 257 + "a": ""}))


def test_an_archive_may_fill_its_limit_and_no_more(tmp_path):
    contents = folder.scan(write(tmp_path, {"a": "x"}))
    size = archive.pack(contents, io.BytesIO(), 10**6).size
    assert len(archive.pack(contents, io.BytesIO(), size).file.read()) == size
    with pytest.raises(archive.Overflow):
        archive.pack(contents, io.BytesIO(), size - 1)


def test_logins_and_links_to_the_ignored_are_left_out_aloud(tmp_path):
    files = [".aws/credentials", ".cache/huggingface/token", ".kube/config", ".ssh/mine", "data1/a", "d/a"]
    write(tmp_path, dict.fromkeys(files, "made-up") | {".gitignore": "data[[:digit:]]"})
    for name, target in {"d/lost": "data1/a", "d/top": ".", "kept": "d/a"}.items():
        (tmp_path / name).symlink_to(tmp_path / target)
    contents = folder.scan(tmp_path)
    assert contents.files == [".gitignore", "d/a", "d/top", "kept"]
    assert [note.split()[0] for note in contents.left_out] == [".aws", files[1], ".kube", ".ssh", "d/lost"]
