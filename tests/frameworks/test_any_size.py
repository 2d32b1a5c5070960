"""In an elastic job, an unedited Trainer script has the samples and the weights of a run at its full size."""

import collections
import json
import re
from pathlib import Path

import pytest

from tests.local.jobs import manifest, run

SCRIPTS = Path(__file__).parent / "scripts"
PRELOAD = {"lightning": ["lightning", "torch._dynamo"]}

pytestmark = pytest.mark.integration


def train(folder, kind, uri, nodes, stop_at=None):
    """Run as the operator would at this size of a job of four nodes, since a local job has a fixed size."""
    files = {file: (SCRIPTS / file).read_text() for file in ("any_size.py", "faults.py")}
    variables = {"TRAINYARD_FULL_NODES": "4", "FAULTS": json.dumps([[stop_at, "SIGTERM"]])}
    spec = {"script": "any_size.py", "args": [kind], "code": {"files": files}, "nodes": nodes}
    spec["restart"] = {"preload": PRELOAD.get(kind, ["transformers.trainer"]), "maxFailures": 0}
    spec["checkpoint"] = {"uri": str(folder / uri), "automatic": True}
    result = run(manifest(**spec, env=[{"name": name, "value": value} for name, value in variables.items()]), folder)
    assert result.status.phase == ("Failed" if stop_at else "Succeeded"), (result.status.message, result.log)
    assert not result.warnings.keys() & {"CheckpointInexact", "CheckpointRanksChanged"}, result.warnings
    return result.log


def steps(log):
    """Return the rows of each step, and the weights after it."""
    rows = collections.defaultdict(list)
    for step, numbers in re.findall(r"\] rows (\d+) (.*)", log):
        rows[int(step)] += map(int, numbers.split())
    return [sorted(rows[step]) for step in sorted(rows)], list(
        map(float, re.findall(r"\[rank 0\] weights \d+ (\S+)", log))
    )


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        pytest.param("tokens", (3, 1), marks=pytest.mark.slow),
        *(pytest.param(kind, (4, 2, 3), marks=pytest.mark.slow) for kind in ("tokens", "mean", "lightning")),
    ],
)
def test_resizes_change_neither_samples_nor_weights(tmp_path, kind, sizes):
    rows, weights = steps(train(tmp_path, kind, "fixed", 1))
    assert list(map(len, rows)) == [24, 24, 11] * 4
    assert sorted(rows[0] + rows[1] + rows[2]) == list(range(59))
    stops = [*[3, 7][: len(sizes) - 1], None]
    log = "".join(train(tmp_path, kind, "resized", *pair) for pair in zip(sizes, stops, strict=True))
    assert steps(log) == (rows, pytest.approx(weights, rel=1e-5))
