"""The calls that a training program makes."""

import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import PurePosixPath

import numpy as np
import pytest

from trainyard_agent import JobError, busy, report, report_failure, reporting, warn
from trainyard_agent.in_rank import status_file, status_lines


class Broken:
    def __str__(self):
        raise RuntimeError("no text")

    __int__ = __float__ = item = __str__


def test_reports_add_up(own_status):
    report(step=1, total_steps=10, loss=0.5, accuracy=0.1)
    report(step=np.int64(2), loss=0.25)
    status = own_status()
    assert (status["rank"], status["step"], status["totalSteps"]) == (3, 2, 10)
    assert status["metrics"] == {"loss": "0.25", "accuracy": "0.1"}


@pytest.mark.parametrize(
    ("value", "shown"),
    [(1 / 3, "0.333333"), (12345678, "12345678"), (np.array([0.5]), "0.5"), (float("nan"), "nan"), ("eval", "eval")],
)
def test_metrics_are_short_texts(own_status, value, shown):
    report(metric=value)
    assert own_status()["metrics"] == {"metric": shown}


@pytest.mark.parametrize(("given", "step"), [(None, 7), (0, 0)])
def test_a_checkpoint_keeps_the_step_it_was_taken_at(own_status, given, step):
    report(step=7, checkpoint=PurePosixPath("/runs/a"), checkpoint_step=given)
    report(step=8)
    assert own_status()["checkpoint"] == {"uri": "/runs/a", "step": step}


@pytest.mark.parametrize(
    "name", ["step", "total_steps", "checkpoint", "checkpoint_step", "output", "samples_per_second", "metric"]
)
def test_a_senseless_value_never_raises_or_costs_the_others(own_status, name):
    for count, value in enumerate([Broken(), object(), np.zeros(3), float("inf"), "\ud800", b"\xff", [], 1j]):
        report(**{name: value}, count=count)
        assert (own_status() or {}).get("metrics", {}).get("count") == str(count)


def test_the_largest_status_can_still_be_read(own_status):
    text = "🚂" * 10_000
    report(step=1, checkpoint=text, output=text, **{f"{number}{text}": text for number in range(100)})
    for number in range(100):
        warn(f"{number}{text}", text)
    report_failure(JobError(text, text))
    reporting.report_resumed(text, 1, text)
    status = own_status()
    texts = [status["output"], status["checkpoint"]["uri"], status["resumed"]["uri"], status["failure"]["message"]]
    assert {len(text) for text in texts} == {2048}
    assert {len(text) for text in [*status["metrics"], *status["metrics"].values(), *status["warnings"]]} == {63}
    assert {len(text) for text in status["warnings"].values()} == {512}
    assert (len(status["metrics"]), len(status["warnings"])) == (reporting.MAX_METRICS, reporting.MAX_WARNINGS)


def test_known_metrics_move_on_at_the_limit(own_status):
    report(loss=1, **{f"m{number}": 0 for number in range(100)})
    report(loss=2)
    assert own_status()["metrics"]["loss"] == "2"


def test_busy_nests_and_lets_errors_through(own_status):
    with busy():
        with pytest.raises(KeyError), busy():
            raise KeyError
        assert own_status()["busy"] == 1
    assert own_status()["busy"] == 0


@pytest.mark.parametrize("folder", [None, "missing"])
def test_without_a_folder_for_statuses_nothing_happens(own_status, folder, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(status_file.FOLDER_VARIABLE)
    if folder:
        monkeypatch.setenv(status_file.FOLDER_VARIABLE, folder)
    with busy():
        report(step=1, loss=0.5)
        warn("Slow", "the disk is slow")
        report_failure(JobError("NoData", "there is no data"))
    assert os.listdir(tmp_path) == []
    assert capfd.readouterr() == ("", "")


def test_every_edit_is_dated(own_status):
    before = time.time()
    warn("Slow", "the disk is slow")
    assert before <= own_status()["at"] <= time.time()


def remotely(program, **streams):
    """Starts a program as on an external Ray cluster."""
    words = [sys.executable, "-c", f"import os, sys, time\nfrom trainyard_agent import *\n{program}"]
    return subprocess.Popen(
        words, env={status_lines.SWITCH_VARIABLE: "1"}, stderr=subprocess.PIPE, text=True, **streams
    )


def decoded(line):
    (word,) = line.split()
    return json.loads(word.removeprefix(status_lines.START).removesuffix(status_lines.END))


def test_in_the_log_a_fast_loop_writes_about_a_line_a_second_and_its_last_state():
    began = time.monotonic()
    lines = remotely("for step in range(5000): report(step=step, loss=step)").communicate()[1].splitlines()
    assert len(lines) <= time.monotonic() - began + 3
    assert (decoded(lines[-1])["step"], decoded(lines[-1])["metrics"]) == (4999, {"loss": "4999"})


def test_in_the_log_the_last_state_comes_without_another_call():
    with remotely("report(step=1); report(step=2); sys.stdin.read()", stdin=subprocess.PIPE) as process:
        assert [decoded(process.stderr.readline())["step"] for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("report(checkpoint='a b@c')", "checkpoint"),
        ("report(output='a')", "output"),
        ("report(step=9)", "step"),
        ("report_resumed('a')", "resumed"),
        ("report_failure(JobError('A', 'b\\n c'))", "failure"),
    ],
)
def test_in_the_log_what_matters_is_written_at_once_and_alone(call, name):
    program = f"sys.stderr = None; report(step=1, total_steps=9, loss=1); {call}; os._exit(0)"
    last = decoded(remotely(program).communicate()[1].splitlines()[-1])
    assert name in last
    assert not {"metrics", "totalSteps"} & last.keys()


@pytest.mark.parametrize("before", ["", "os.close(2)"])
def test_in_the_log_a_full_pipe_or_a_closed_one_holds_nothing_up(before):
    with remotely(f"{before}\nfor step in range(500): report(checkpoint=str(step) * 600)") as process:
        assert process.wait(60) == 0


def test_the_public_names_are_pickled_as_the_first_release_pickles_them():
    for public in (report, busy, warn, JobError):
        assert pickle.dumps(public, 0).startswith(b"ctrainyard_agent.reporting\n")


def test_importing_the_package_loads_none_of_the_supervisor():
    program = "import sys, trainyard_agent; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = {name.removeprefix("trainyard_agent.") for name in loaded if name.startswith("trainyard_agent.")}
    in_rank = {"in_rank", "in_rank.status_file", "in_rank.status_lines", "in_rank.step_files"}
    assert ours == {"reporting", "memory_room", *in_rank}
