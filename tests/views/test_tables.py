import pytest

from trainyard.api.status import Progress
from trainyard.client import Job, Pod, Spec, Status
from trainyard.client.kept.metrics import Row
from trainyard.views import tables
from trainyard.views.differences import differences
from trainyard.views.series import MAX_POINTS, Series

JOB = Job("job", "ns", "uid", Spec(script="a.py", nodes=4, processes_per_node=2), Status())


def test_a_new_job_has_a_dash_where_nothing_is_known():
    table = tables.jobs([JOB], now=90).without("NAMESPACE")
    assert table.headings == (
        "NAME",
        "PHASE",
        "REASON",
        "NODES",
        "PROGRESS",
        "LOSS",
        "ETA",
        "RESTARTS",
        "AGE",
        "DIFFERS",
        "MESSAGE",
    )
    assert table.rows == (("job", "Pending", "Creating", "-", "-", "-", "-", "0", "1m30s", "-", "-"),)


def test_a_pod_in_trouble_is_never_left_out_for_one_that_runs():
    pods = [Pod(f"p{n}", n, "worker", None, "Pending" if n == 3 else "Running", True, False) for n in (2, 3, 1, 0)]
    table = tables.pods(JOB, pods, limit=2)
    assert (table.rows, table.omitted) == ((("0-1", "Running", "-", "p0"), ("6-7", "Pending", "-", "p3")), 2)


def test_a_series_follows_the_loss_and_forgets_the_steps_that_a_restart_undid():
    series = Series()
    for step, loss in ((1, "4"), (2, "3"), (3, "2"), (2, "3.5"), (3, "nan"), (4, "high")):
        series = series.extended(Progress(step=step, metrics={"auc": "1", "loss": loss}))
    assert series == Series("loss", ((1, 4), (2, 3.5)))


def test_a_full_series_is_thinned():
    full = Series("loss", tuple((step, 1.0) for step in range(MAX_POINTS)))
    assert len(full.extended(Progress(step=MAX_POINTS, metrics={"loss": "1"})).points) == MAX_POINTS // 2 + 1


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        ([{"args": ["--lr", "0.1", "--seed", "-1"]}, {"args": ["--seed=-1", "--lr=0.2"]}], ["lr=0.1", "lr=0.2"]),
        ([{"args": ["--amp", "lr=1"]}, {"args": ["--amp", "lr=1"], "nodes": 2}], ["nodes=1", "nodes=2"]),
        ([{"env": [{"name": "A", "value": "1"}], "args": ["--amp"]}, {}], ["--amp A=1", ""]),
        ([{"args": ["1"]}, {"script": "other.py", "args": ["2"]}], ["", ""]),
    ],
)
def test_what_tells_runs_of_one_program_apart(specs, expected):
    jobs = [Job("job", "ns", "uid", Spec.model_validate({"script": "a.py"} | spec), Status()) for spec in specs]
    assert differences(jobs) == expected


def test_a_long_history_gives_a_curve_from_its_start_to_its_end():
    series = Series.of([Row(step, 1, 0.0, {"note": "text", "lr": 1, "loss": 1 / step}) for step in range(1, 100_001)])
    assert (series.metric, series.points[-1], len(series.points) <= MAX_POINTS // 2) == ("loss", (100_000, 1e-5), True)
    assert series.points[0][0] < 50
