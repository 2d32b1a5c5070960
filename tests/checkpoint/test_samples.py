"""Checkpoints that releases have written, which every later one must resume and read."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.checkpoint import sample
from tests.checkpoint.runs import committed, stored, succeeded
from trainyard_checkpoint import Settings, load
from trainyard_checkpoint.reading.exporting import export
from trainyard_checkpoint.storage import locate
from trainyard_trainers.loop.group import join

SAMPLES = Path(__file__).parent / "samples"
FIRST_WEIGHTS = torch.arange(15.0).view(5, 3)
SHARE_LEFT = {2: 7 / 16, 3: 11 / 64}
"""What the sample's steps leave of each weight. The third step needs the optimizer's momentum to come out so."""


@pytest.fixture(params=["format-1-folder", "format-1-s3", "format-2-folder"])
def uri(request, tmp_path):
    """A copy of the sample, in the kind of storage that it was written to."""
    source = SAMPLES / request.param
    if request.param.endswith("folder"):
        return str(shutil.copytree(source, tmp_path / request.param))
    location = locate(f"s3://{request.getfixturevalue('bucket')}/{request.param}")
    for file in filter(Path.is_file, source.rglob("*")):
        (location / str(file.relative_to(source))).write(file.read_bytes())
    return location.uri


def go_on(uri, compiled, offsets):
    rank = join().rank
    start, weights, reader = sample.train(3, Settings(uri), compiled)
    assert (start, reader) == (2, {"offset": offsets[rank]})
    assert weights.equal(FIRST_WEIGHTS * SHARE_LEFT[3])


@pytest.mark.parametrize(
    ("size", "compiled"),
    [pytest.param(2, True, marks=pytest.mark.slow), (2, False), pytest.param(1, False, marks=pytest.mark.slow)],
)
def test_a_sample_resumes(spawn, uri, size, compiled):
    succeeded(spawn(size, go_on, uri, compiled, [3, 103 if "format-2" in uri else 3]))
    assert committed(uri) == [3, 2]
    assert json.loads((stored(uri)[3] / "manifest.json").read())["format"] == 2


def test_a_sample_loads_and_exports(uri, tmp_path):
    parts = load(uri, parts=None)
    assert parts["reader"] == {"offset": 2}
    assert parts["optimizer"]["state"][0]["momentum_buffer"].equal(FIRST_WEIGHTS * 1.25)
    assert export(uri, tmp_path / "model.pt") == 2
    for weights in (parts["model"], torch.load(tmp_path / "model.pt", weights_only=True)):
        model = sample.Network()
        model.load_state_dict(weights, strict=True)
        assert model.head.weight.equal(FIRST_WEIGHTS * SHARE_LEFT[2])
        assert model.block[1].running_mean.tolist() == [2, 2, 2]
