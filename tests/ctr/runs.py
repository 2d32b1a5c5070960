"""Small click data, and dlrm and dcn on real ranks."""

import functools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.checkpoint.runs import succeeded
from tests.trainers.ranks import parent_with, trainer
from trainyard_checkpoint.storage import locate

SIZES = [3 + 7 * slot % 31 for slot in range(26)]
MULTI_HOT = 2
SMALL = {
    "dlrm": {"embeddingWidth": 8, "bottomLayers": [16], "topLayers": [32, 16]},
    "dcn": {"embeddingWidth": 4, "crossLayers": 2, "deepLayers": [17, 6]},
}


class Split(NamedTuple):
    folder: Path
    labels: np.ndarray
    dense: np.ndarray
    keys: list
    """For each slot, each row's keys."""


def write_split(folder, rows, seed, sizes=SIZES, dense_columns=13, label=None):
    random = np.random.default_rng(seed)
    dense = random.random((rows, dense_columns), np.float32)
    labels = (dense[:, 0] > random.random(rows) if label is None else np.full(rows, label)).astype(np.float32)
    keys = [
        [random.integers(size, size=random.integers(4) if slot == MULTI_HOT else 1).tolist() for _ in range(rows)]
        for slot, size in enumerate(sizes)
    ]
    columns = {"label": labels} | {f"I{index + 1}": column for index, column in enumerate(dense.T)}
    columns |= {f"C{slot + 1}": bags if slot == MULTI_HOT else np.ravel(bags) for slot, bags in enumerate(keys)}
    folder.mkdir(parents=True)
    pq.write_table(pa.table(columns), folder / "0.parquet")
    return Split(folder, labels, dense, keys)


@pytest.fixture(scope="session")
def clicks(tmp_path_factory):
    """In batches of 1,024, each split ends with a batch of one row, which leaves a rank with none."""
    folder = tmp_path_factory.mktemp("clicks")
    return {"data": write_split(folder / "train", 2049, 0), "evalData": write_split(folder / "val", 1025, 1)}


@pytest.fixture
def warm_parent():
    return parent_with("trainyard_trainers.dlrm", "trainyard_trainers.dcn", "pytest", __name__)


@pytest.fixture
def launch(spawn, clicks):
    """Run a trainer on `size` ranks, with small layers unless told otherwise."""

    def run(name, size, flags=None, program=trainer, small=True, **parameters):
        usual = {key: split.folder for key, split in clicks.items()} | {"slotSizes": SIZES, "learningRate": 0.1}
        given = json.dumps(usual | (SMALL[name] if small else {}) | parameters, default=str)
        module = f"trainyard_trainers.{name}"
        return spawn(size, functools.partial(program, module=module), ["--parameters", given], flags or {})

    return run


class Files(NamedTuple):
    keys: np.ndarray
    vectors: np.ndarray
    dense: np.ndarray


def model_files(ranks):
    start, _, end = succeeded(ranks)[0].note["output"].rpartition("_dense_")
    names = [f"{start}0_sparse_{end}/key", f"{start}0_sparse_{end}/emb_vector", f"{start}_dense_{end}"]
    keys, vectors, dense = (locate(name).read() for name in names)
    keys = np.frombuffer(keys, "<i8")
    return Files(keys, np.frombuffer(vectors, "<f4").reshape(len(keys), -1), np.frombuffer(dense, "<f4"))


def assert_same(first, second, tolerance=0):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance)


def metrics(ranks):
    return {name: float(value) for name, value in succeeded(ranks)[0].note["metrics"].items()}


def failure(ranks):
    """The reason and the message, on which all ranks agree."""
    [found] = {(rank.note["failure"]["reason"], rank.note["failure"]["message"]) for rank in succeeded(ranks, 1)}
    return ": ".join(found)


def keeping_predictions(*arguments, module):
    """The trainer, which also leaves each rank's last logits and labels beside its log."""
    from trainyard_trainers.clicks.training.workload import Clicks

    predict = Clicks.predict

    def kept(self):
        logits, labels = predict(self)
        np.save("predictions.npy", np.stack([logits, labels]))
        print("predictions in", Path("predictions.npy").absolute(), flush=True)
        return logits, labels

    Clicks.predict = kept
    trainer(*arguments, module=module)


def predictions(ranks):
    files = [rank.log.rpartition("predictions in ")[2].splitlines()[0] for rank in succeeded(ranks)]
    return np.concatenate([np.load(file) for file in files], axis=1)
