"""HugeCTR's model files, as initialWeights."""

from types import SimpleNamespace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, outcome
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.clicks.model.files import ModelFiles
from trainyard_trainers.clicks.model.initial_weights import load_dense, load_tables

KEYS, VALUES = np.int64([4, 0, 2]).tobytes(), np.arange(1, 13, dtype=np.float32).tobytes()
ODD_KEYS = st.lists(st.integers(-1, 5), min_size=3, max_size=3).map(lambda keys: np.int64(keys).tobytes())


def in_twos(rows):
    return (slice(start, min(start + 2, rows)) for start in range(0, rows, 2))


@given(keys=st.just(KEYS) | ODD_KEYS | damaged_bytes(KEYS), vectors=st.just(VALUES) | damaged_bytes(VALUES))
def test_each_vector_lands_in_the_row_of_its_key(tmp_path_factory, keys, vectors):
    files, rows = ModelFiles(locate(tmp_path_factory.getbasetemp()), "", 1), torch.zeros(5, 4)
    files.keys.write(keys)
    files.vectors.write(vectors)
    tables = SimpleNamespace(width=4, offsets=[0, 2, 5], local={0: rows[:2], 1: rows[2:]}, chunks=in_twos)
    if not isinstance(outcome(lambda: load_tables(files, tables), JobError, "0_sparse_1.model/"), JobError):
        assert rows.numpy()[np.frombuffer(keys, np.int64)].tobytes() == vectors
        assert rows.isfinite().all()


@given(content=damaged_bytes(VALUES))
def test_dense_weights_are_the_whole_file(tmp_path_factory, content):
    file, network = locate(tmp_path_factory.getbasetemp() / "_dense_1.model"), torch.nn.Linear(3, 3)
    file.write(content)
    if outcome(lambda: load_dense(file, network), JobError, file.uri) is None:
        weights = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
        assert weights.numpy().tobytes() == content
        assert weights.isfinite().all()
