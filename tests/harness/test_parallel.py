"""Under xdist, tests that conflict never overlap, and the others do."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest

from tests.e2e.cluster import ROOT

# Each test logs its start and its end. Those with a partner end only once the partner has started.
CONFTEST = """
import pytest
from tests.waiting import eventually
pytest_plugins = ["tests.parallel"]

@pytest.fixture
def meet(request):
    def write(word):
        with open("log", "a") as log:
            log.write(f"{word} {request.node.name}\\n")

    write("start")
    yield lambda partner: eventually(lambda: f"start test_{partner}" in open("log").read(), partner)
    write("end")
"""
TESTS = """
from pytest import mark
@mark.cluster
@mark.ray
def test_shared_ray(meet): meet("shared_torch")
@mark.cluster
@mark.parametrize("number", range(12))
def test_shared_torch(meet, number): meet("shared_ray")
@mark.cluster
@mark.disruptive
@mark.ray
def test_disruptive_ray(meet): pass
@mark.cluster
@mark.disruptive
@mark.parametrize("number", range(3))
def test_disruptive_node(meet, number): pass
@mark.parametrize("number", range(3))
def test_local(meet, number): pass
"""


def overlaps(log):
    running = set()
    for word, name in map(str.split, log.splitlines()):
        (running.add if word == "start" else running.remove)(name)
        yield from itertools.permutations(running, 2)


@pytest.mark.integration
def test_only_tests_that_may_share_run_side_by_side(tmp_path):
    (tmp_path / "tests").mkdir()
    for module in ("parallel.py", "waiting.py"):  # a copy has locks of its own
        shutil.copy(ROOT / "tests" / module, tmp_path / "tests")
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_all.py").write_text(TESTS)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "xdist.plugin",
        "-n3",
        "--dist=loadgroup",
        "--no-loadscope-reorder",
    ]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "20 passed" in done.stdout, done.stdout + done.stderr

    pairs = set(overlaps((tmp_path / "log").read_text()))
    assert any(first == "test_shared_ray" and "shared_torch" in second for first, second in pairs)
    assert not [pair for pair in pairs if "disruptive" in pair[0] and "local" not in pair[1]]
    assert not [pair for pair in pairs if "test_disruptive_ray" in pair]
