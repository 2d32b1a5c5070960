"""The remote log: each line once, with the statuses taken out."""

import io
import json
import os
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from trainyard_agent import reporting
from trainyard_agent.in_rank import status_file, status_lines
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.progress import status_fields
from trainyard_agent.progress.step_timing import step_timing
from trainyard_agent.progress.summary import Progress
from trainyard_submitter.remote_log import Relay

WORKER = "\x1b[36m(RayTrainWorker pid=7, ip=10.0.0.1)\x1b[0m "


def line(at=1, **fields):
    return status_lines.encode({"at": at, **fields}).decode()


STATUS = line(step=5)


@pytest.fixture(autouse=True)
def own_status(tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "_status", reporting._ProcessStatus())
    monkeypatch.setenv(status_file.FOLDER_VARIABLE, str(tmp_path))
    return lambda: status_file.read(str(tmp_path / f"{os.getpid()}.note"))


def relayed(*connections):
    output = io.BytesIO()
    relay = Relay(output)
    for pieces in connections:
        relay.rewind()
        for piece in pieces:
            relay.feed(piece)
    relay.finish()
    return output.getvalue().decode()


@settings(max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("aé \n"), st.lists(st.lists(st.integers(0, 20))))
def test_no_cut_or_reconnection_changes_the_log(text, connections):
    log = f"{text}{STATUS}end\n"
    pieces = [[log[a:b] for a, b in zip([0, *sorted(cuts)], sorted(cuts), strict=False)] for cuts in connections]
    assert relayed(*pieces, [log]) == f"{text}end\n"


def test_a_line_end_that_the_tail_doubled_costs_nothing_later():
    assert relayed(["a\n", "\nb\n"], ["a\nb\nc\n"]) == "a\n\nb\nc\n"


@pytest.mark.parametrize(
    ("log", "left"),
    [
        (STATUS, ""),
        (WORKER + STATUS, ""),
        (f"(Actor(a=1) pid=7) {STATUS}", ""),
        (f"half{STATUS} a line\n", "half a line\n"),
        (f"half{WORKER}{STATUS} a line\n", "half a line\n"),
        (f"{WORKER}half{STATUS}{WORKER}rest\n", f"{WORKER}half\n{WORKER}rest\n"),
        (f"{WORKER}{STATUS[:-1]}the driver\n", "the driver\n"),
        (f"{WORKER}{STATUS[:-1]}{STATUS}", ""),
        (STATUS[:-1], ""),
    ],
)
def test_a_status_is_found_wherever_it_lands(own_status, log, left):
    assert relayed([log]) == left
    assert own_status()["step"] == 5


def test_the_newest_value_of_each_field_wins_in_whatever_order_it_comes(own_status):
    driver, worker = line(9, step=100, metrics={"rmse": "1"}), line(8, step=90, metrics={"loss": "2", "rmse": "3"})
    relayed([driver, worker, line(10, output="s3://model")])
    status = own_status()
    assert (status["step"], status["output"], status["metrics"]) == (100, "s3://model", {"rmse": "1", "loss": "2"})


def test_times_are_the_submitters_own(own_status):
    before = time.monotonic()
    relayed([line(step=1, movedAt=1e12, raisedAt=0, firstAt=1e12, rank=5)])
    status = own_status()
    assert all(before <= status[name] <= time.monotonic() for name in ("movedAt", "raisedAt", "firstAt"))
    assert status["rank"] == 0


@pytest.mark.parametrize("body", ["", "{", "[]", "null", '{"step":5}', '{"at":"now","step":5}', "[" * 100_000], ids=len)
def test_a_malformed_status_is_dropped(own_status, body):
    assert relayed([f"{status_lines.START}{body}{status_lines.END}\nnext\n"]) == "next\n"
    assert own_status() is None


@pytest.mark.parametrize("name", sorted(status_fields.REMOTE.keys() - {"at"}))
def test_no_value_upsets_the_agent_or_costs_the_other_fields(own_status, tmp_path, name):
    records = [{"uri": 1, "step": 1}, {"uri": "a", "step": "b"}, {"reason": "A"}, {"a": []}, {"a": "b" * 10**6}]
    for count, value in enumerate([None, True, -1, 1.5, 10**400, float("nan"), "\ud800", "x" * 10**6, [], *records]):
        other = "output" if name == "metrics" else "metrics"
        fine = str(count) if other == "output" else {"count": str(count)}
        relayed([line(**{name: value, other: fine})])
        assert own_status()[other] == fine
        progress = Progress(str(tmp_path), Redactor({}))
        progress.refresh()
        json.dumps(
            [progress.for_report(), progress.failure_named_by(None), step_timing(progress.statuses, 0, 1)],
            allow_nan=False,
        )
