import fnmatch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import capped, damaged_bytes
from trainyard.client.code.folder import scan

NAMES = ["a", "ab", "b.a", "abab.b", "a" * 60, "d/a.log", "d/e/[a]"]
RULES = b"# logs\n*.log\n!d/a.log\n/a\nd/**/e/\n[[:digit:]]?\n\\#b\n"
SYNTAX = st.lists(st.sampled_from([*"*?[]!^-\\/ \n&|~()ad", "**/", "[:alpha:]", "[^/]*"])).map("".join).map(str.encode)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("ignoring")
    (root / "d/e").mkdir(parents=True)
    for name in NAMES:
        (root / name).touch()
    return root


def packed(folder, rules):
    (folder / ".gitignore").write_bytes(rules)
    with capped():
        return set(scan(folder).files) - {".gitignore"}


@pytest.mark.filterwarnings("error")
@given(damaged_bytes(RULES) | SYNTAX)
@example(b"[[a]")
def test_a_damaged_line_is_passed_over_and_later_ones_hold(folder, rules):
    assert packed(folder, rules + b"\n!a*\nb.a\n") & {"ab", "b.a"} == {"ab"}


@given(st.text("ab.*?", min_size=1, max_size=12))
@example("*a" * 20 + "*b")
@example("********** a **********")
def test_stars_match_as_in_a_shell(folder, pattern):
    top = {name for name in NAMES if "/" not in name}
    assert packed(folder, pattern.encode()) & top == {name for name in top if not fnmatch.fnmatchcase(name, pattern)}


def test_many_double_stars_do_not_try_every_way(tmp_path):
    (deep := tmp_path.joinpath(*"a" * 60)).mkdir(parents=True)
    for name in "bc":
        (deep / name).touch()
    assert packed(tmp_path, b"**/a/" * 20 + b"b") == {"a/" * 60 + "c"}
