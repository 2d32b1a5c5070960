"""Starting from saved weights."""

import zipfile

import pytest
import torch

from tests.storage.failures import fails
from trainyard_checkpoint.storage import locate
from trainyard_trainers.loop import weights
from trainyard_trainers.loop.weights import load_weights
from trainyard_trainers.recommender import Recommender

STATE = {"weight": torch.ones(1, 2), "bias": torch.ones(1)}


def load(path, saved):
    torch.save(saved, path)
    model = torch.nn.Linear(2, 1)
    load_weights(model, locate(path))
    return dict(model.state_dict())


@pytest.mark.parametrize("saved", [STATE, {"model": STATE, "epoch": 1}, {f"module.{k}": v for k, v in STATE.items()}])
def test_usual_layouts_load(tmp_path, saved):
    torch.testing.assert_close(load(tmp_path / "file", saved), STATE)


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ([1], "no state dict"),
        ({"model": STATE, "trainyardFormat": 2}, "has format 2"),
        (torch.nn.Linear(2, 1), "plain weights"),
        ({"weight": STATE["weight"]}, "bias is absent in the file"),
        (STATE | {"extra": torch.ones(1)}, "absent in the model"),
        (STATE | {"bias": torch.ones(3)}, "bias is [3] in the file, but [1]"),
        (STATE | {"bias": torch.tensor([torch.nan])}, "not finite"),
        (STATE | {"bias": torch.tensor([1e300], dtype=torch.float64)}, "not finite"),
        (STATE | {"bias": torch.ones(1, dtype=torch.uint8).view(torch.bits8)}, "has the type torch.bits8"),
        (STATE | {"bias": torch.ones(1).to_sparse()}, "sparse"),
        (STATE | {"bias": torch.ones(1, device="meta")}, "meta"),
        ({"weight": torch.ones(1).expand(2**30)}, "absent in the file"),
        ({"weight": torch.ones(1).expand(2**30 + 1)}, "more than 1,073,741,824 values"),
        ({"weight": torch.ones(2**30 + 1, 0)}, "more than 1,073,741,824 values"),
    ],
)
def test_other_files_are_refused(tmp_path, saved, words):
    with fails("InvalidData", tmp_path / "file", words):
        load(tmp_path / "file", saved)


def test_a_changed_byte_is_noticed(tmp_path):
    file, one = tmp_path / "file", torch.ones(2).numpy().tobytes()
    load(file, STATE)
    file.write_bytes(file.read_bytes().replace(one, b"\1" + one[1:]))
    with fails("InvalidData", file, "is damaged"):
        weights.read_state(locate(file))


def test_files_without_checksums_load(tmp_path, request):
    torch.save(STATE, tmp_path / "old", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(weights.read_state(locate(tmp_path / "old")), STATE)
    torch.serialization.set_crc32_options(False)
    request.addfinalizer(lambda: torch.serialization.set_crc32_options(True))
    torch.testing.assert_close(load(tmp_path / "file", STATE), STATE)


def test_the_size_is_limited_packed_and_unpacked(tmp_path, monkeypatch):
    plain, packed = tmp_path / "plain", tmp_path / "packed"
    torch.save({"weight": torch.zeros(10_000)}, plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        unpacked = sum(entry.file_size for entry in source.infolist())
        for name in source.namelist():
            target.writestr(name, source.read(name))
    for file, size, words in [(plain, plain.stat().st_size, "larger than"), (packed, unpacked, "unpacks to more")]:
        monkeypatch.setattr(weights, "MAX_BYTES", size)
        assert len(weights.read_state(locate(file))["weight"]) == 10_000
        monkeypatch.setattr(weights, "MAX_BYTES", size - 1)
        with fails("InvalidData", file, words):
            weights.read_state(locate(file))


def test_a_movielens_model_of_format_1_predicts(tmp_path):
    state = {
        "table": torch.tensor([[1.0], [2.0], [0.5]]),
        "user_ids": torch.tensor([7, 90]),
        "movie_ids": torch.tensor([3]),
        "layers.0.weight": torch.tensor([[1.0, 2.0]]),
        "layers.0.bias": torch.tensor([0.0]),
        "layers.2.weight": torch.tensor([[1.5]]),
        "layers.2.bias": torch.tensor([0.25]),
    }
    torch.save({"model": state, "trainyardFormat": 1, "epoch": 1, "step": 9}, tmp_path / "model.pth")
    assert Recommender.load(tmp_path / "model.pth").predict([7, 90], 3).tolist() == [3.25, 4.75]
