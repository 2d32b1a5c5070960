"""The page's curves hold the values that trainyard metrics prints, and keep their spikes."""

import tempfile
import threading

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ui import stores
from tests.waiting import eventually
from trainyard.client import KeptJob
from trainyard.client.kept import files, metrics
from trainyard.client.kept.curves import Curve, Curves
from trainyard.ui.sources import Sources
from trainyard.views.thinning import BUCKETS, thinned
from trainyard_checkpoint.reading.catalog import Summary

VALUES = st.sampled_from([0, -1.5, 2e-07, 3, "nan", "inf", "warm-up", "1e999", "2030-01-01"])
REPORTS = st.builds(
    lambda step, rank, values: stores.report(step, rank, **values),
    st.integers(0, 6) | st.none(),
    st.sampled_from([0, 1, 2]),
    st.dictionaries(st.sampled_from(["loss", "a.b", "学"]), VALUES),
)
OTHERS = [b'{"time": 1.5, "usage": {"cpuSeconds": 1}, "ranks": [{"rank": null}]}\n', b'{"time": 1[redacted].5}\n']
STREAMS = st.lists(REPORTS | st.sampled_from(OTHERS), max_size=6)


@settings(max_examples=60)
@given(st.lists(st.tuples(STREAMS, STREAMS), min_size=1, max_size=3))
def test_the_curves_agree_with_the_rows(attempts):
    with tempfile.TemporaryDirectory() as store:
        folder = stores.write_job(store, "job")
        curves = Curves(folder.location.uri)
        for number, pods in enumerate(attempts, 1):
            for member, lines in enumerate(pods):
                stores.write_stream(folder, "metrics", lines, number, member)
            curves.refresh()
        expected = {}
        for row in (row for row in metrics.rows(folder) if row.step is not None):
            for name in (name for name, value in row.values.items() if not isinstance(value, str)):
                expected.setdefault(name, []).append((row.step, row.values[name]))
    assert {name: list(zip(*curve, strict=True)) for name, curve in curves.by_metric.items()} == expected


def test_reports_without_a_rank_count_only_where_there_are_no_others(tmp_path):
    folder = stores.write_job(tmp_path, "job")
    stores.write_stream(folder, "metrics", [stores.report(1, None, loss=5)], attempt=1)
    stores.write_stream(folder, "metrics", [stores.report(0, None, loss=9), stores.report(2, loss=4)], attempt=2)
    (curves := Curves(folder.location.uri)).refresh()
    assert [part.tolist() for part in curves.by_metric["loss"]] == [[1, 2], [5, 4]]


@given(st.integers(0, 99_999), st.sampled_from([-9.0, 9.0]))
def test_thinning_keeps_a_single_spike_and_both_ends(at, height):
    curve = Curve(np.arange(100_000) * 2, np.sin(np.arange(100_000) / 50))
    curve.values[at] = height
    steps, values = thinned(curve)
    assert (len(steps) <= 2 * BUCKETS + 2, steps[0], steps[-1]) == (True, 0, 199_998)
    assert values[steps == 2 * at].tolist() == [height]
    assert thinned(curve, 11, 15).steps.tolist() == [10, 12, 14, 16]


def test_curves_do_not_wait_for_checkpoints_whose_storage_is_silent(tmp_path, monkeypatch):
    stores.write_job(tmp_path, "job", checkpoint={"uri": "s3://runs/a/7", "step": 7})
    job, answers = KeptJob.find(str(tmp_path), "job").job, threading.Event()
    monkeypatch.setattr(files, "checkpoints", lambda _: answers.wait() and [Summary(3, "s3://runs/a/3")])
    sources = Sources(None, None)
    assert sources.checkpoint_steps(job, look=True) == [7]
    answers.set()
    eventually(lambda: sources.checkpoint_steps(job, look=True) == [3, 7], "the listing")
