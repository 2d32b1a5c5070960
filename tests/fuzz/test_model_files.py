"""The files of initialWeights, damaged under and behind their checksums."""

import io
import zipfile

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.loop.weights import load_weights

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch")  # about odd pickle protocols

STATE = {"weight": torch.tensor([[0.5, 1.5]]), "bias": torch.tensor([2.5])}
DOCUMENT = {"model": STATE, "trainyardFormat": 1, "epoch": 3}
WEIGHTS = [0.5, 1.5, 2.5]
TYPES = sorted({kind for kind in vars(torch).values() if isinstance(kind, torch.dtype)}, key=str)


def saved(document, **options):
    torch.save(document, content := io.BytesIO(), **options)
    return content.getvalue()


FILE = saved(DOCUMENT)
ATTRIBUTES = FILE.rindex(b"archive/data/0") - 8
ENTRIES = {name: zipfile.ZipFile(io.BytesIO(FILE)).read(name) for name in zipfile.ZipFile(io.BytesIO(FILE)).namelist()}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Gives the weights, which are finite, or None for a refusal."""
    file = tmp_path_factory.mktemp("model") / "model.pth"

    def weights_of(content):
        file.write_bytes(content)
        model = torch.nn.Linear(2, 1)
        if refusal := outcome(lambda: load_weights(model, locate(file)), JobError, str(file)):
            assert refusal.reason == "InvalidData"
            return None
        weights = torch.nn.utils.parameters_to_vector(model.parameters())
        assert weights.isfinite().all()
        return weights.tolist()

    assert weights_of(FILE) == WEIGHTS
    return weights_of


@given(damaged_bytes(FILE))
@example(FILE[:ATTRIBUTES] + b"\x10" + FILE[ATTRIBUTES + 1 :])  # marks the weight's entry as a folder
def test_changed_bytes_never_give_other_weights(load, content):
    assert load(content) in (None, WEIGHTS)


@given(st.sampled_from([*ENTRIES, *["archive/data.pkl"] * 8]), st.data())
def test_a_changed_entry_with_a_right_checksum(load, name, data):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for entry, body in (ENTRIES | {name: data.draw(damaged_bytes(ENTRIES[name]))}).items():
            archive.writestr(entry, body)
    assert load(content.getvalue()) in (None, WEIGHTS) or "/data" in name or "byteorder" in name


@given(damaged_bytes(saved(DOCUMENT, _use_new_zipfile_serialization=False)))
def test_the_older_format_gives_finite_weights_or_none(load, content):
    assert len(load(content) or WEIGHTS) == 3


@given(damaged_document(DOCUMENT))
def test_changed_values(load, document):
    assert load(saved(document)) in (None, WEIGHTS)


def test_every_type_that_torch_saves(load):
    found = {}
    for kind in TYPES:
        if not str(kind).startswith(("torch.qint", "torch.quint")):
            try:
                content = saved(STATE | {"bias": torch.zeros(kind.itemsize, dtype=torch.uint8).view(kind)})
            except KeyError:
                continue
            found[kind] = load(content)
    assert (found[torch.bfloat16], found[torch.int8], found[torch.complex64]) == ([0.5, 1.5, 0], [0.5, 1.5, 0], None)
