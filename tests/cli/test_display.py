import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from trainyard.api.failure import Failure
from trainyard.api.status import Progress
from trainyard.cli.terminal.curve import draw
from trainyard.cli.terminal.dashboard import Dashboard
from trainyard.cli.terminal.explanation import lines
from trainyard.cli.terminal.printers import LogPrinter, StatusPrinter
from trainyard.client import Event, Job, Phase, Pod, Spec, Status
from trainyard.views.explanation import explain
from trainyard.views.series import Series

ODD = "[bold]x[/oops] \x1b[2J:smile:"


def job(**status):
    spec = Spec(script="a.py", nodes=20, processes_per_node=4)
    return Job("job", "ns", "uid", spec, Status(observed_generation=1, **status))


@pytest.mark.parametrize(("count", "cut"), [(30, False), (31, True)])
def test_a_long_timeline_loses_its_start(count, cut):
    story = explain(job(), [Event(1, "Later", "", False)] * (count - 1), "", 0)
    text = "\n".join(line for line, _ in lines(story))
    assert ("1 earlier entries" in text, "Created" in text) == (cut, not cut)
    assert len(story.to_json()["timeline"]) == count


def test_a_story_outlives_its_events():
    failure = Failure(reason="OutOfMemory", message="Killed", rank=3, time="2030-01-01T00:00:00Z")
    failed = job(phase=Phase.FAILED, reason="OutOfMemory", last_failure=failure)
    text = "\n".join(line for line, _ in lines(explain(failed, [], "Killed", 0)))
    assert all(words in text for words in ("OutOfMemory: The last failure", "rank 3", "--memory"))


@pytest.mark.parametrize(("width", "height"), [(30, 40), (80, 24), (200, 50)])
def test_the_dashboard_fits_and_keeps_text_as_text(width, height):
    board = Dashboard(job())
    for node in range(20):
        board.note(Pod(f"job-{node}", node, "worker", "host", "Pending" if node == 19 else "Running", True, False))
    board.note(Event(0, "Odd", ODD, True))
    for step in range(1, 5):
        progress = Progress(step=step, total_steps=8, percent=50, eta_seconds=90, metrics={"loss": str(1 / step)})
        board.note(job(phase=Phase.RUNNING, message=ODD, progress=progress))
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(board)
    text = console.file.getvalue()
    assert len(text.splitlines()) <= height
    assert all(words in text for words in ("[bold]x[/oops] :smile:", "76-79", "and 14 more", "ETA 1m30s", "0.25 ┤"))
    assert "\x1b" not in text


@given(st.lists(st.tuples(st.integers(0, 50), st.floats())), st.integers(1, 90), st.integers(2, 8))
def test_any_values_can_be_drawn(points, width, height):
    series = Series()
    for step, value in points:
        series = series.extended(Progress(step=step, metrics={"loss": str(value)}))
    assert len(draw(series, width, height)) in (0, height + 1)


@pytest.mark.parametrize("order", ["sese", "eses", "sees", "eess"])
def test_a_status_and_its_event_are_told_once(order):
    told = []
    printer, attempts = StatusPrinter("job", tell=lambda text, _: told.append(text)), iter([2, 3])
    for source in order:
        if source == "e":
            printer.event("Exception", "Again", True)
        else:
            printer.status(Status(phase=Phase.RESTARTING, reason="Exception", message="Again", attempt=next(attempts)))
    assert told == ["Exception: Again"] * 2


def test_lines_without_a_rank_get_their_node():
    log_printer = LogPrinter(Spec(command=["a"], nodes=2), sink := io.BytesIO())
    for data in (b"[rank 1] \xff 1%\r", b"plain\n"):
        log_printer.write(1, data)
    assert sink.getvalue() == b"[rank 1] \xff 1%\r[node 1] plain\n"
