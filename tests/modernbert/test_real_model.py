"""ModernBERT-base on PubMed abstracts."""

import os

import pytest
import torch
from torch.nn import functional
from transformers import AutoModelForMaskedLM, AutoTokenizer, pipeline

from tests.modernbert import pubmed, tiny
from tests.modernbert.runs import succeeded
from trainyard_checkpoint.storage import locate
from trainyard_trainers.modernbert.data.corpus import load_corpus
from trainyard_trainers.modernbert.data.vocabulary import Vocabulary
from trainyard_trainers.modernbert.masking import mask

DATA, MODEL = os.environ.get("TRAINYARD_DATA"), os.environ.get("TRAINYARD_MODERNBERT")
LENGTH = 128


@torch.no_grad()
def held_out_loss(name, file):
    """By transformers' own forward pass: over all chosen tokens, and over those that were replaced by [MASK]."""
    model = AutoModelForMaskedLM.from_pretrained(name, sparse_prediction=True)
    vocabulary = Vocabulary(AutoTokenizer.from_pretrained(name))
    corpus, losses, hidden = load_corpus([locate(file)], "text", vocabulary, LENGTH), [], []
    for number in range(len(corpus)):
        row = mask(corpus[number], vocabulary, 0.15, seed=0, epoch=0, row=number)
        tokens, labels = torch.tensor(row.tokens).long(), torch.tensor(row.labels).long()
        wanted = torch.full_like(tokens, -100).index_put((torch.tensor(row.chosen),), labels)
        losses.append(functional.cross_entropy(model(tokens[None], labels=wanted).logits, labels, reduction="none"))
        hidden.append(tokens[row.chosen] == vocabulary.mask)
    return float(torch.cat(losses).mean()), float(torch.cat(losses)[torch.cat(hidden)].mean())


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(not (DATA and MODEL), reason="needs TRAINYARD_DATA and TRAINYARD_MODERNBERT")
def test_brief_training_lowers_the_held_out_loss(launch, tmp_path):
    texts = pubmed.abstracts(DATA)
    tiny.write_texts(tmp_path / "data/train.jsonl", texts[:-32])
    held_out = tiny.write_texts(tmp_path / "data/eval.jsonl", texts[-32:])
    before = held_out_loss(MODEL, held_out)
    settings = {"maxLength": LENGTH, "batchSize": 4, "maxSteps": 12, "warmupSteps": 2, "learningRate": 2e-5}
    note = succeeded(launch(1, model=MODEL, data=tmp_path / "data", output=tmp_path, **settings))
    after = held_out_loss(note["output"], held_out)
    answers = pipeline("fill-mask", note["output"], device="cpu")("Insulin lowers blood [MASK] levels.")
    print(f"figure: modernbert: held-out loss {before[0]:.4f} before, {after[0]:.4f} after")
    assert float(note["metrics"]["evalLoss"]) == pytest.approx(after[0], rel=1e-3)
    assert after[0] < before[0]
    assert answers[0]["token_str"].strip() in ("glucose", "sugar")
