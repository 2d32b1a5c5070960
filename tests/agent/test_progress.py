"""The statuses of a pod's processes, as one report."""

import pytest

from trainyard_agent import report, warn
from trainyard_agent.in_rank import status_file
from trainyard_agent.logs.redaction import Redactor, unmask
from trainyard_agent.progress.summary import Progress

SECRET = "correct-horse-battery"


@pytest.fixture
def progress(tmp_path):
    return Progress(str(tmp_path), Redactor({"HF_TOKEN": SECRET}))


@pytest.fixture
def status(tmp_path, progress):
    def write(pid=1, rank=0, **fields):
        with open(tmp_path / f"{pid}.note", "wb") as file:
            status_file.write(file.fileno(), {"rank": rank, "metrics": {}, "warnings": {}} | fields)
        progress.refresh()
        return progress.for_report().get("progress")

    return write


def test_no_numbers_are_no_progress(status):
    assert status() is None


def test_the_lowest_rank_speaks_and_the_others_fill_in(status):
    status(pid=2, rank=0, step=5, metrics={"loss": "1"})
    shown = status(pid=1, rank=1, step=6, totalSteps=9, metrics={"loss": "2", "accuracy": "3"})
    assert (shown["step"], shown["totalSteps"], shown["metrics"]) == (5, 9, {"loss": "1", "accuracy": "3"})


def test_a_half_written_status_leaves_the_last_one(status, progress, tmp_path):
    status(step=5)
    (tmp_path / "1.note").write_bytes(b"0123")
    (tmp_path / "other.txt").write_bytes(b"")
    progress.refresh()
    assert progress.for_report()["progress"]["step"] == 5


@pytest.mark.parametrize("number", [-1, float("inf"), float("nan"), 2**53])
def test_a_number_that_the_operator_would_refuse_is_left_out(status, number):
    shown = status(step=0, samplesPerSecond=number)
    assert shown["step"] == 0
    assert "samplesPerSecond" not in shown


@pytest.mark.parametrize(
    ("moves", "eta"),
    [
        pytest.param([(0, 0)], None, id="one point"),
        pytest.param([(0, 0), (10, 100)], 90, id="steady"),
        pytest.param([(0, 0), (10, 100), (10, 100)], 90, id="standing still"),
        pytest.param([(0, 0), (500, 1), (600, 101), (700, 201)], 799, id="a slow start is forgotten"),
        pytest.param([(0, 0), (10, 100), (20, 50)], None, id="a step back"),
        pytest.param([(0, 0), (10, 2000)], 0, id="past the end"),
    ],
)
def test_time_left(status, moves, eta):
    shown = [status(step=step, totalSteps=1000, movedAt=at) for at, step in moves]
    assert shown[-1]["etaSeconds"] == eta


def test_a_named_failure_belongs_to_its_process(status, progress):
    status(pid=1)
    status(pid=2, failure={"reason": "Denied", "message": f"key {SECRET}", "retry": False})
    assert progress.failure_named_by(1) is None
    assert progress.failure_named_by(2)["message"] == progress.failure_named_by(None)["message"] == "key [redacted]"


def test_what_a_program_reports_arrives_without_credentials(own_status, progress):
    report(step=4, checkpoint=f"/runs/{SECRET}", output=SECRET, **{SECRET: SECRET})
    warn("Slow", SECRET)
    progress.refresh()
    shown = progress.for_report()
    assert shown["checkpoint"] == {"uri": "/runs/[redacted:HF_TOKEN]", "step": 4}
    assert unmask(shown["checkpoint"]["uri"], {"HF_TOKEN": SECRET}) == f"/runs/{SECRET}"
    assert shown["progress"]["metrics"] == {"[redacted]": "[redacted]"}
    assert (shown["output"], shown["warnings"]) == ("[redacted]", {"Slow": "[redacted]"})
