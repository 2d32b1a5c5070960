"""Starting from model files."""

import shutil
import zlib

import numpy as np
import pytest

from tests.ctr.runs import SIZES, assert_same, failure, model_files
from tests.storage.failures import fails
from tests.trainers.ranks import trainer

STILL = {"maxSteps": 1, "learningRate": 1e-30}
DENSE = 2 * 2 * 117 + 118 * 17 + 18 * 6 + 124
KEYS = sum(SIZES)


def in_small_chunks(*arguments, module):
    from trainyard_trainers.clicks.model import tables

    tables.CHUNK_BYTES = 7 * 16
    trainer(*arguments, module=module)


def write_model(folder, keys, vectors=None, dense=None, step=5):
    random, sparse = np.random.default_rng(step), folder / f"my0_sparse_{step}.model"
    vectors = np.float32(random.uniform(0.01, 0.1, (len(keys), 4)) if vectors is None else vectors)
    dense = np.float32(random.uniform(0.01, 0.1, DENSE) if dense is None else dense)
    sparse.mkdir()
    np.asarray(keys).tofile(sparse / "key")
    vectors.tofile(sparse / "emb_vector")
    dense.tofile(folder / f"my_dense_{step}.model")
    (folder / f"my_opt_dense_{step}.model").touch()
    return vectors, dense


def test_some_keys_in_any_order_replace_their_rows_only(launch, tmp_path):
    keys = np.random.default_rng(0).permutation(KEYS)[:-40]
    write_model(tmp_path, keys, step=9)
    vectors, dense = write_model(tmp_path, keys, step=10)
    expected = model_files(launch("dcn", 1, program=in_small_chunks, **STILL)).vectors.copy()
    expected[keys] = vectors
    ranks = launch("dcn", 2, program=in_small_chunks, initialWeights=tmp_path, **STILL)
    assert_same(model_files(ranks), (np.arange(KEYS), expected, dense))
    assert f"with vectors for {KEYS - 40} of {KEYS} keys" in ranks[0].log


def test_a_run_goes_on_from_another_runs_output(launch):
    first = launch("dlrm", 2, epochs=1)
    second = launch("dlrm", 1, epochs=1, seed=1, initialWeights=first[0].note["output"])
    assert_same(model_files(second), model_files(launch("dlrm", 1, epochs=2)), 1e-6)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"keys": [0], "dense": np.ones(DENSE - 1)}, f"my_dense_5.model: it has {4 * DENSE - 4:,} bytes"),
        ({"keys": [0], "dense": np.full(DENSE, np.inf)}, "my_dense_5.model: it holds values that are not finite"),
        ({"keys": [0], "vectors": np.ones(8)}, "emb_vector: it has 32 bytes"),
        ({"keys": [0], "vectors": np.full(4, np.nan)}, "emb_vector: it holds values that are not finite"),
        ({"keys": np.int32([0, 1, 2])}, "key: its 12 bytes are not a list of 64-bit keys"),
        ({"keys": [0, KEYS]}, f"key: it has key {KEYS}, but slotSizes add up to {KEYS}"),
        ({"keys": [-1]}, "key: it has key -1"),
        ({"keys": [7, 7]}, "key: it has key 7 more than once"),
        ({"keys": [*range(20), 7]}, "key: it has key 7 more than once"),
    ],
)
def test_a_damaged_or_mismatched_file_is_named(launch, tmp_path, model, words):
    write_model(tmp_path, **model)
    found = failure(launch("dcn", 2, program=in_small_chunks, initialWeights=tmp_path / "my_dense_5.model"))
    assert found.startswith("InvalidData")
    assert words in found


def test_a_folder_must_hold_one_model(tmp_path):
    from trainyard_trainers.clicks.model.initial_weights import find_model_files

    with fails("DataNotFound", "neither a dense model file nor a folder with one"):
        find_model_files(str(tmp_path))
    write_model(tmp_path, [0])
    shutil.copy(tmp_path / "my_dense_5.model", tmp_path / "other_dense_7.model")
    with fails("InvalidData", "different prefixes"):
        find_model_files(str(tmp_path))


def test_a_run_from_other_weights_is_not_resumed(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", str(tmp_path / "run"))
    for step in (5, 6):
        write_model(tmp_path, np.arange(KEYS), step=step)
    model_files(launch("dcn", 1, initialWeights=tmp_path / "my_dense_5.model", **STILL))
    checksum = zlib.crc32((tmp_path / "my_dense_6.model").read_bytes())
    assert f'{checksum:08x}" here' in failure(launch("dcn", 1, initialWeights=tmp_path / "my_dense_6.model", **STILL))
