"""The agent runs in any image that has Python 3.9 or newer, whoever built that Python."""

import ast
import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import trainyard_agent

PACKAGE = Path(trainyard_agent.__file__).parent
SOURCES = sorted(PACKAGE.rglob("*.py"))
ROOT = Path(__file__).parents[2]
CONDA_PYTHONS = ["conda-python-oldest", "conda-python-newest"]


def find(python):
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return shutil.which(python) or stop(f"{python} is not on PATH: `hack/cluster install-pythons` takes micromamba")


def start_tests(python, folder, tests="tests/agent"):
    """Starts tests in a virtual environment of that Python, which has the agent, and no torch or Ray."""
    subprocess.run(
        [Path(python).resolve(), "-m", "venv", "--without-pip", "--system-site-packages", folder], check=True
    )
    (next(folder.glob("lib/*/site-packages")) / "agent.pth").write_text(str(PACKAGE.parent))
    words = [folder / "bin/python", "-m", "pytest", tests, f"--ignore={__file__}"]
    words += ["-q", "-m", "not slow", "-p", "tests.agent.without_operator", "-p", "no:cacheprovider"]
    words += [f"--basetemp={folder}/tmp", f"--junit-xml={folder}/results.xml"]
    with (folder / "log").open("w") as log:
        return subprocess.Popen(words, cwd=ROOT, stdout=log, stderr=log)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A process and its folder for each of conda's Pythons. They run side by side, since they mostly wait."""
    runs = {}
    with contextlib.ExitStack() as stack:
        for python in CONDA_PYTHONS:
            folder = tmp_path_factory.mktemp("conda")
            process = stack.enter_context(start_tests(find(python), folder))
            stack.callback(process.kill)
            runs[python] = process, folder
        yield runs


def test_it_imports_only_the_standard_library():
    imported = set()
    for node in (node for source in SOURCES for node in ast.walk(ast.parse(source.read_text()))):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"trainyard_agent"}


def test_every_module_has_the_syntax_of_python_3_9():
    for source in SOURCES:
        ast.parse(source.read_text(), source.name, feature_version=(3, 9))


@pytest.mark.parametrize("python", CONDA_PYTHONS)
def test_every_module_loads_with_no_other_package(python):
    paths = [source.relative_to(PACKAGE.parent) for source in SOURCES if source.stem != "sitecustomize"]
    modules = ", ".join(".".join(path.with_suffix("").parts) for path in paths)
    program = f"import sys; sys.path.insert(0, sys.argv[1]); import {modules}"
    subprocess.run([find(python), "-I", "-S", "-B", "-c", program, PACKAGE.parent], check=True)


def test_ranks_start_cold_and_warm_under_the_oldest_python(tmp_path):
    test = "tests/agent/test_ranks.py::test_a_rank_leads_a_session_with_no_signal_blocked"
    start_tests(find(CONDA_PYTHONS[0]), tmp_path, test).wait()
    assert re.search(r"^2 passed", log := (tmp_path / "log").read_text(), re.MULTILINE), log


@pytest.mark.slow
@pytest.mark.parametrize("python", CONDA_PYTHONS)
def test_the_agents_tests_pass_under_condas_python(runs, python):
    process, folder = runs[python]
    assert process.wait() == 0, (folder / "log").read_text()
    cases = ElementTree.parse(folder / "results.xml").iter("testcase")
    passed = {case.get("classname") for case in cases if case.find("skipped") is None}
    assert "tests.agent.test_ranks" in passed
