"""A checkpoint's head, manifest, state tree and shard file, damaged under and behind their checksums."""

import json
import random
import shutil
import tempfile
import zlib
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import VALUES, damaged_bytes, damaged_document, outcome
from trainyard_agent import JobError
from trainyard_checkpoint import load
from trainyard_checkpoint.fencing import Head, Owner
from trainyard_checkpoint.fencing.store import Store
from trainyard_checkpoint.format import documents
from trainyard_checkpoint.libraries.detection import adapt
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.reading.catalog import Catalog
from trainyard_checkpoint.reading.restoring import Restoration
from trainyard_checkpoint.state import randomness, tree
from trainyard_checkpoint.state.parts import State
from trainyard_checkpoint.storage import locate, retries

STORED = Path(__file__).parents[1] / "checkpoint" / "format-1"
NAME = "step-00000007-claim-1-save-1"
MANIFEST, SHARD = ((STORED / "checkpoints" / NAME / name).read_bytes() for name in ("manifest.json", "rank-0.bin"))
[HEAD_FILE] = STORED.glob("checkpoints/claim/*/head.json")
CONTENT, HEAD = json.loads(MANIFEST)["content"], json.loads(HEAD_FILE.read_bytes())["content"]
GENERATORS = json.loads(SHARD[24:])
WEIGHTS = {"weight": [[0.5, 1.5]], "bias": [2.5]}


@pytest.fixture(autouse=True, scope="module")
def undisturbed():
    """A resume sets the process's generators."""
    torch.optim.SGD([torch.ones(1)])  # the first optimizer imports much, which is not the parser's time
    saved = randomness.capture()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retries, "PAUSES", ())
        yield
    randomness.restore(saved, "the test")


def resume(manifest=MANIFEST, shard=SHARD):
    """The step and the weights, or the reason for the refusal."""
    model = torch.nn.Linear(2, 1)
    state = State(adapt({"model": model, "optimizer": torch.optim.SGD(model.parameters(), lr=1), "facts": {}}))
    with tempfile.TemporaryDirectory() as root:
        (folder := Path(root, "checkpoints", NAME)).mkdir(parents=True)
        (folder / "manifest.json").write_bytes(manifest)
        (folder / "rank-0.bin").write_bytes(shard)
        restoration = Restoration(state, Store(locate(root), Owner()), Ranks(), {}, "Matching")
        found = outcome(lambda: restoration.load_newest([NAME]), JobError, str(folder))
    if isinstance(found, JobError):
        return found.reason
    return found, {name: weight.tolist() for name, weight in model.state_dict().items()}


@given(damaged_bytes(MANIFEST))
@example(b"[" * 5000)
@example(b'{"format":%s}' % (b"9" * 4000))
def test_a_manifest_with_changed_bytes(data):
    assert resume(manifest=data) in [(7, WEIGHTS), "CheckpointDamaged", "CheckpointTooNew"]


def with_field(name):
    return damaged_document(CONTENT[name]).map(lambda value: CONTENT | {name: value})


@given(damaged_document(CONTENT) | with_field("tensors") | with_field("pieces"))
@example(CONTENT)
@example(CONTENT | {"pieces": [["model/weight", [0, 0], [1, 2], 0, 2**63 - 1, 0], *CONTENT["pieces"][1:]]})
@example(CONTENT | {"pieces": [["model/weight", [0, 1], [1, 0], 0, 0, 0], *CONTENT["pieces"]]})
@example(CONTENT | {"tree": {"dict": CONTENT["tree"]["dict"][1:]}})
def test_a_manifest_with_a_right_checksum_and_changed_values(content):
    found = resume(manifest=documents.seal(content))
    refusals = ["CheckpointDamaged", "CheckpointMismatch", "CheckpointTooNew"]
    assert found in refusals or found == (content["step"], WEIGHTS)


OWN = {
    "tensors": CONTENT["tensors"] | {"/rank/0/model/bias": CONTENT["tensors"]["model/bias"]},
    "pieces": [
        *CONTENT["pieces"],
        *(["/rank/0/model/bias", *p[1:]] for p in CONTENT["pieces"] if p[0] == "model/bias"),
    ],
    "rank_trees": {"0": {"facts": tree.encode({"offset": 3, "seen": [1]}, "facts", {})}},
    "differing": ["facts"],
}


@given(st.one_of(damaged_document(OWN[name]).map(lambda value, name=name: OWN | {name: value}) for name in OWN))
@example(OWN)
def test_a_manifest_with_changed_state_of_one_rank(fields):
    found = resume(manifest=documents.seal(CONTENT | fields))
    assert found in ["CheckpointDamaged", "CheckpointMismatch", "CheckpointTooNew", (7, WEIGHTS)]


@given(damaged_document(CONTENT) | with_field("tree") | with_field("tensors") | with_field("pieces"))
@example(CONTENT)
def test_a_changed_manifest_is_listed_and_read_or_refused(content):
    with tempfile.TemporaryDirectory() as root:
        shutil.copytree(STORED, root, dirs_exist_ok=True)
        Path(root, "checkpoints", NAME, "manifest.json").write_bytes(documents.seal(content))
        [summary] = outcome(Catalog(root).summaries, JobError, root)
        found = outcome(lambda: load(root, parts=None), JobError, root)
    if not isinstance(found, JobError):
        assert found.keys() == summary.parts.keys()


@given(damaged_bytes(SHARD))
def test_a_shard_file_with_changed_bytes(data):
    assert resume(shard=data) == ((7, WEIGHTS) if data.startswith(SHARD) else "CheckpointDamaged")


def with_generator(index):
    """Damage to the whole would nearly always hit one of the 625 numbers of Python's generator."""
    pairs = GENERATORS["dict"]
    return damaged_document(pairs[index]).map(lambda pair: {"dict": [*pairs[:index], pair, *pairs[index + 1 :]]})


@given(st.one_of(*map(with_generator, range(len(GENERATORS["dict"]))), VALUES))
@example({"dict": [GENERATORS["dict"][0], ["torch", 2**32]]})
def test_random_state_with_a_right_checksum_and_changed_values(generators):
    data = json.dumps(generators).encode()
    content = CONTENT | {
        "tensors": CONTENT["tensors"] | {"/random/0": {"dtype": "uint8", "shape": [len(data)]}},
        "pieces": [*CONTENT["pieces"][:-1], ["/random/0", [0], [len(data)], 0, 24, zlib.crc32(data)]],
    }
    assert resume(documents.seal(content), SHARD[:24] + data) in [(7, WEIGHTS), "CheckpointDamaged"]
    assert 0 <= random.random() < 1


@given(damaged_document(HEAD).map(documents.seal) | damaged_bytes(HEAD_FILE.read_bytes()))
@example(documents.seal(HEAD | {"checkpoints": ["../\0"]}))
@example(documents.seal(HEAD | {"owner": HEAD["owner"] | {"uid": "\ud800"}}))
def test_a_head_is_taken_over_or_refused(data):
    with tempfile.TemporaryDirectory() as root:
        shutil.copytree(STORED, root, dirs_exist_ok=True)
        Path(root, HEAD_FILE.relative_to(STORED)).write_bytes(data)
        store = Store(locate(root), Owner("job", "our-uid", 1, "ours"))
        head = outcome(lambda: store.claim(lambda *_: None), JobError, root)
        if isinstance(head, Head):
            assert (head.owner, store.fence.read()) == (store.owner, head)
            assert head.number >= 2


@given(st.tuples(*[st.from_regex(r"\A\d{1,3}\Z") | st.text("a1-%é. ", max_size=8)] * 4))
def test_a_staging_folder_of_any_name_is_taken_over_or_refused(parts):
    with tempfile.TemporaryDirectory() as root:
        shutil.copytree(STORED, root, dirs_exist_ok=True)
        staging = Path(root, HEAD_FILE.parent.relative_to(STORED))
        staging.rename(staging.with_name("-".join(["staging", *parts])))
        store = Store(locate(root), Owner("job", "our-uid", 1, "ours"))
        head = outcome(lambda: store.claim(lambda *_: None), JobError, root)
        if isinstance(head, Head):
            assert (head.number, head.checkpoints) == (int(parts[0]) + 1, (NAME,))


KEYS = st.none() | st.integers() | st.text(max_size=4) | st.binary(max_size=4) | st.tuples(st.integers())
ARRAYS = st.builds(np.zeros, st.lists(st.integers(0, 2), min_size=1, max_size=3), st.sampled_from(["?", "f2", "U2"]))
NAMED = st.sampled_from([Path("a/b"), torch.bfloat16, torch.device("cuda:1"), np.dtype("f2"), Namespace(rate=1)])
STATES = st.recursive(
    VALUES | KEYS | ARRAYS | st.sets(st.integers(0, 5)) | st.builds(np.int16, st.integers(0, 9)) | NAMED,
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(STATES)
def test_a_state_tree_comes_back_as_it_was(value):
    node = json.loads(json.dumps(tree.encode(value, "part", {})))
    assert json.dumps(tree.encode(tree.decode(node, {}), "part", {})) == json.dumps(node)
    assert type(tree.decode(node, {})) is type(value)


def test_an_empty_numpy_text_comes_back():
    assert tree.decode(tree.encode(np.str_(""), "part", {}), {}) == ""


REST = [{1}, (b"x",), Namespace(out=Path("out")), torch.int8, torch.device("cpu"), np.dtype("f2")]


@given(damaged_document(tree.encode({"array": np.eye(2), "rest": REST}, "part", {})))
def test_a_changed_state_tree_is_loaded_or_refused(node):
    part = {}
    found = outcome(lambda: State(adapt({"part": part})).load({"part": node}, {}, "here"), JobError, "here")
    if found is None:
        assert repr(part) == repr(dict(tree.decode(node, {})))
    else:
        assert found.reason in ("CheckpointDamaged", "CheckpointMismatch", "CheckpointTooNew")
