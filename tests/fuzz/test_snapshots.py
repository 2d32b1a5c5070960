"""A snapshot's segments, damaged in the memory volume, behind their checksums, and on their way from a peer."""

import os
import struct
import zlib
from unittest import mock

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import costly, damaged_bytes, damaged_document, outcome
from trainyard_agent import JobError
from trainyard_checkpoint import Checkpointer, Settings
from trainyard_checkpoint.format import documents
from trainyard_checkpoint.memory import recovery, transfers
from trainyard_checkpoint.memory.segments import BLOCK, LANES
from trainyard_checkpoint.ranks import Ranks

OWN = {
    "trees": {
        "model": {"dict": [["weight", {"tensor": "model/weight"}]]},
        "facts": {"dict": [["sum", {"tensor": "facts/sum"}]]},
    },
    "tensors": {"model/weight": {"dtype": "float32", "shape": [1, 2]}, "facts/sum": {"dtype": "float32", "shape": [2]}},
    "outline": {"model": "present", "model/weight": "[1, 2]", "facts": "present"},
    "compared": [[], [], ["facts/sum"]],
    "memo": {"last_save": None, "due_in": 60.0, "steady": ["model/weight"], "changing": [], "budget": [0.5, 9.0]},
}
DATA, COMMON_DATA = (struct.pack("2f", *values).ljust(BLOCK, b"\0") for values in [(0.5, 1.5), (2.5, 3.5)])
SEALED = {"snapshot": [1, 0, 1, 3, 0, 1, 1], "length": BLOCK, "checksum": zlib.crc32(DATA[: 8 * LANES])}
COMMON = SEALED | {"checksum": zlib.crc32(COMMON_DATA[: 8 * LANES])}
INDEXES = {
    "rank-0": SEALED | {"pieces": [["facts/sum", [0], [2], 0]], "rank": OWN},
    "common-0": COMMON | {"pieces": [["model/weight", [0, 0], [1, 2], 0]], "rank": {}},
}
LOADED, PASSED_OVER = (3, [2.5, 3.5, 0.5, 1.5]), (0, [0, 0, 0, 0])


def files_of(indexes):
    sealed = {f"{name}.json": documents.seal(index) for name, index in indexes.items()}
    return sealed | {f"{name}.bin": COMMON_DATA if name == "common-0" else DATA for name in indexes}


def of_two_ranks(indexes):
    """Return the indexes as those of a snapshot that a job took before it shrank to one rank."""
    two = {"snapshot": [1, 0, 1, 3, 0, 2, 1]}
    both = indexes | {"rank-1": INDEXES["rank-0"]}
    return {name: index | two if index.get("snapshot") == SEALED["snapshot"] else index for name, index in both.items()}


FILES = files_of(INDEXES)


class Pod:
    """The one pod of a job that has claimed its location, and has no checkpoint."""

    def __init__(self, root):
        self._settings = Settings(str(root / "run"))
        self.restore()

    def holding(self, files):
        """Put these files in place of the pod's snapshots, and return its folder. None stands for a lost file."""
        (folder := recovery.folder_for(self._settings, Ranks())).remove()
        (slot := folder._path / "0").mkdir(parents=True)
        for name, content in files.items():
            if content is not None:
                (slot / name).write_bytes(content)
        return folder

    def restore(self):
        """Return the step and the state that an attempt starts with, or its refusal."""
        model, facts = torch.nn.Linear(2, 1, bias=False), {"sum": torch.zeros(2)}
        torch.nn.init.zeros_(model.weight)
        checkpoints = Checkpointer({"model": model, "facts": facts}, settings=self._settings)
        step = outcome(checkpoints.restore, JobError, "snapshot")
        checkpoints.close()
        if isinstance(step, JobError):
            return step
        return step, [*model.weight[0].tolist(), *(facts["sum"].tolist() if torch.is_tensor(facts.get("sum")) else ())]


@pytest.fixture(scope="module")
def pod(tmp_path_factory):
    root = tmp_path_factory.mktemp("job")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRAINYARD_JOB_UID", "uid")
        patch.setenv("TRAINYARD_MEMORY", str(root / "memory"))
        yield Pod(root)


@pytest.mark.parametrize("indexes", [INDEXES, of_two_ranks(INDEXES)])
def test_the_undamaged_snapshot_is_loaded(pod, indexes):
    pod.holding(files_of(indexes))
    assert pod.restore() == LOADED


def damaged_file(name):
    return st.tuples(st.just(name), damaged_bytes(FILES[name]) | st.sampled_from([None, b"", *FILES.values()]))


@costly
@given(st.one_of(map(damaged_file, FILES)))
@example(("common-0.json", FILES["rank-0.json"]))
@example(("rank-0.json", FILES["common-0.json"]))
def test_a_snapshot_with_a_damaged_file_is_passed_over(pod, file):
    pod.holding(FILES | dict([file]))
    assert pod.restore() in (LOADED, PASSED_OVER)


def with_index(name):
    changed = damaged_document(INDEXES[name]).filter(lambda index: isinstance(index, dict))
    return changed.map(lambda index: INDEXES | {name: index})


@costly
@given(st.one_of(map(with_index, INDEXES)), st.booleans())
@example(INDEXES | {"rank-0": INDEXES["rank-0"] | {"snapshot": [1, 0, 1, 3, None, 1, 1]}}, False)
def test_a_snapshot_that_the_operator_has_given_up_is_passed_over_whatever_its_index_holds(pod, indexes, shrunk):
    """Only a rank can write an index with a right checksum. If that fails two attempts, the operator gives it up."""
    pod.holding(files_of(of_two_ranks(indexes) if shrunk else indexes))
    with mock.patch.dict(os.environ, {recovery.SINCE: str(2**63)}):
        assert pod.restore() == PASSED_OVER


class WithPeer(Ranks):
    """One rank, which receives these bytes from another."""

    def __init__(self, data, index):
        super().__init__()
        self._sent = iter([struct.pack("2q", len(data), len(index)), data, index])

    def exchange(self, sends, receives):
        for tensor, _ in receives:
            tensor.copy_(torch.frombuffer(bytearray(next(self._sent)), dtype=tensor.dtype))


@costly
@given(
    st.tuples(damaged_bytes(DATA).filter(len), st.just(FILES["rank-0.json"]))
    | st.tuples(st.just(DATA), damaged_bytes(FILES["rank-0.json"]).filter(len))
)
@example((bytes(8) + DATA, FILES["rank-0.json"]))
def test_a_segment_from_a_peer_arrives_whole_or_is_refused(pod, sent):
    folder, plan = pod.holding({}), [[[], [["rank-0", 1]]]]
    if not outcome(lambda: transfers.move(WithPeer(*sent), folder, 0, lambda: plan), JobError, "rank-0"):
        segment = folder.segment(0, "rank-0")
        assert (segment.index(), bytes(segment.content(8).tolist())) == (INDEXES["rank-0"], DATA[:8])
