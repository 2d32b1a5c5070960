"""The pure parts of warm clusters, and the agent's end of sending code."""

import io
import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainyard.api.spec import Spec
from trainyard.cli.terminal.repeats import Repeats
from trainyard.client.calls.attaching import differences
from trainyard.client.calls.code import Code
from trainyard.client.debugging import Stack
from trainyard.runtimes.program import first_requirements, needs_code
from trainyard.views.stacks import grouped
from trainyard_agent.logs.sinks import Output
from trainyard_agent.supervisor.calls import code as pods_code
from trainyard_agent.supervisor.calls import output
from trainyard_agent.supervisor.control_socket import Body

OF_THE_FOLDER = ["-r requirements.txt", "-rdev.txt", "--requirement=a/b.txt", "-e .", ".[dev]", "libs/mine", "a-1.whl"]
OF_ELSEWHERE = [
    "peft==0.17",
    "a @ https://a.invalid/a.whl",
    "-r /etc/a.txt",
    "--find-links /wheels",
    "--no-index",
    "/a.whl",
]


@pytest.mark.parametrize("line", OF_THE_FOLDER + OF_ELSEWHERE)
def test_a_requirement_that_needs_the_folder_waits_for_the_client(line):
    assert needs_code(line) == (line in OF_THE_FOLDER)
    assert first_requirements(Spec(interactive={}, pip=["six", line])) == ["six", *[line] * (line in OF_ELSEWHERE)]
    assert first_requirements(Spec(script="a.py", pip=[line])) == [line]


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({}, []),
        ({"nodes": 2, "resources": {"requests": {"cpu": "1"}}, "volumes": []}, []),
        ({"nodes": 1}, ["nodes is 2, not 1"]),
        ({"resources": {"limits": {"memory": "1Gi"}}}, ['resources.limits.memory is unset, not "1Gi"']),
        ({"env": [{"name": "KEY", "value": "secret"}]}, ["env differs"]),
    ],
)
def test_only_the_fields_that_are_given_must_match(wanted, said):
    assert list(differences(wanted, {"nodes": 2, "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}})) == said


def traceback(rank, error="ValueError: no", torch=""):
    lines = ["Traceback (most recent call last):", '  File "a.py", line 1, in f', "    g()", error]
    return [f"[rank {rank}] {torch}{line}\n".encode() for line in lines]


def printed(lines):
    repeats = Repeats()
    return [shown for line in lines for shown in repeats.lines_for(0, line)] + [line for _, line in repeats.rest()]


def test_a_traceback_is_printed_once_and_whole_however_the_ranks_interleave():
    ranks = traceback(0, torch="[rank0]: "), traceback(1), traceback(2, "KeyError: 1")
    short = b"[rank 1] ValueError: no (the same traceback as above)\n"
    assert printed(line for lines in zip(*ranks, strict=True) for line in lines) == [*ranks[0], short, *ranks[2]]


@given(st.permutations([b"a\n", b"\n", b"  b\n", *traceback(0), *traceback(1, "KeyError")[::3]]))
def test_no_line_is_lost_unless_a_traceback_repeats(lines):
    shown = printed(lines)
    headings = [[], traceback(0)[:1], traceback(1)[:1]]  # the only line that the two have in common
    assert sorted(lines) in [sorted(shown + repeated) for repeated in headings]


@pytest.mark.parametrize("cut", [1, 2])
def test_a_repeat_that_was_cut_short_is_left_out(cut):
    first, begun, other = traceback(0), traceback(1)[:cut], traceback(1, "KeyError: 1")
    assert printed(first + begun) == printed(begun + first) == first
    assert printed(first + begun + other) == first + other
    assert printed(begun) == begun


def test_the_odd_ranks_stack_comes_first_and_the_same_ones_once():
    def stack(rank, line):
        return Stack(
            rank, f"a.py:{line}", f'Current thread 0x{rank}f (most recent call first):\n  File "a.py", line {line}\n'
        )

    assert grouped([stack(0, 5), stack(1, 9), stack(2, 5)]) == [
        ("Rank 1: a.py:9", '  File "a.py", line 9'),
        ("Ranks 0, 2: a.py:5", '  File "a.py", line 5'),
    ]


def test_a_client_that_has_missed_output_is_told(monkeypatch):
    monkeypatch.setattr(output, "KEPT_BYTES", 2 * output.ENTRY_BYTES + 4)
    kept = output.CallOutput(threading.Condition())
    kept.close()
    for line in (b"a\n", b"b\n", b"c\n"):
        kept.write(Output(line, 1, 0))
    (gap, *rest), cursor = kept.since(0)
    assert ("Output is missing" in gap[2], rest, cursor) == (True, [[0, 1, "b\n"], [0, 1, "c\n"]], 3)
    assert kept.since(2) == ([[0, 1, "c\n"]], 3)


class DirectLine:
    def __init__(self, pod):
        self._pod = pod

    def ask(self, operation, fields=None, size=0, body=()):
        return (
            {"files": self._pod.files}
            if operation == "files"
            else self._pod.update(fields, Body(io.BytesIO(b"".join(body)), size))
        )


def tree(folder):
    def state(path):
        return (
            os.readlink(path) if path.is_symlink() else path.is_file() and (path.read_text(), os.access(path, os.X_OK))
        )

    return {str(path.relative_to(folder)): state(path) for path in folder.rglob("*")}


def test_a_pod_follows_the_folder_through_every_kind_of_change_and_keeps_its_own_files(tmp_path, monkeypatch):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    ours.mkdir(), theirs.mkdir()
    monkeypatch.chdir(theirs)
    code, line = Code(ours, shared=False), DirectLine(pods_code.Code(str(tmp_path / "spool")))
    changes = {
        "echo 1 > a; mkdir -p d/e; echo 2 > 'd/e/学 b'; ln -s a link": 2,
        "echo 3 > a": 1,
        "touch a": 0,
        "chmod +x a": 1,
        "rm -r d; echo 4 > d": 1,
        "rm d link; mkdir d; mv a d/a; ln -s d link": 1,
        "rm link; echo 5 > link": 1,
    }
    for change, files in changes.items():
        assert os.system(f"cd {ours} && {change}") == 0
        code.look()
        assert (code.send(line, is_new=False, is_all=True), tree(theirs)) == (files, tree(ours)), change
    (theirs / "d/made").write_text("by a call")
    os.system(f"rm -r {ours}/*")
    code.look()
    code.send(line, is_new=False, is_all=True)
    assert tree(theirs).keys() == {"d", "d/made"}
