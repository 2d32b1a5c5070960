"""ModernBERT's model folder."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from tests.modernbert import tiny
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.modernbert.data.vocabulary import Vocabulary
from trainyard_trainers.modernbert.pretrained import load_pretrained, replace_weights

WEIGHTS = "model.safetensors"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tiny.write_model(tmp_path_factory.mktemp("model"))
    return folder, {path.name: path.read_bytes() for path in folder.iterdir()}, load_pretrained(str(folder)).model


def damaged(name, content):
    if name != WEIGHTS:
        return damaged_document(json.loads(content)).map(json.dumps).map(str.encode)
    end = 8 + int.from_bytes(content[:8], "little")
    headers = damaged("header", content[8:end])
    return damaged_bytes(content) | headers.map(lambda it: len(it).to_bytes(8, "little") + it + content[end:])


@given(name=st.sampled_from(["config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS]), data=st.data())
def test_a_model_that_loads_fits_its_tokenizer(saved, name, data):
    folder, files, _ = saved
    for each, content in (files | {name: data.draw(damaged(name, files[name]))}).items():
        (folder / each).write_bytes(content)
    if not isinstance(found := outcome(lambda: load_pretrained(str(folder)), JobError, str(folder)), JobError):
        vocabulary = Vocabulary(found.tokenizer)
        assert vocabulary.mask < len(vocabulary.is_ordinary) <= found.model.get_input_embeddings().num_embeddings


@given(data=st.data())
def test_weights_that_replace_others_are_finite(saved, data):
    folder, files, model = saved
    (folder / WEIGHTS).write_bytes(data.draw(damaged(WEIGHTS, files[WEIGHTS])))
    if outcome(lambda: replace_weights(model, locate(folder)), JobError, str(folder)) is None:
        assert all(weight.isfinite().all() for weight in model.parameters())
