"""Masks, and the packed network against transformers' own."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from tests.modernbert import tiny
from trainyard_trainers.modernbert import network
from trainyard_trainers.modernbert.data.vocabulary import Vocabulary
from trainyard_trainers.modernbert.masking import mask, pack

VOCABULARY = Vocabulary(tiny.tokenizer())


def row_of(length):
    return np.array([2, *np.random.default_rng(length).choice(VOCABULARY.ordinary, length), 1, 3], np.int32)


def test_masks_have_the_usual_shares_and_spare_special_tokens():
    tokens = row_of(30)
    rows = [mask(tokens, VOCABULARY, 0.15, seed=0, epoch=1, row=row) for row in range(2000)]
    for row in rows:
        assert np.array_equal(np.delete(row.tokens, row.chosen), np.delete(tokens, row.chosen))
        assert np.array_equal(row.labels, tokens[row.chosen])
    assert set(np.concatenate([row.chosen for row in rows])) == set(range(1, 31))
    shown, labels = np.concatenate([[row.tokens[row.chosen], row.labels] for row in rows], axis=1)
    assert len(labels) / 60_000 == pytest.approx(0.15, abs=0.002)
    assert [np.mean(shown == 4), np.mean(shown == labels)] == pytest.approx([0.8, 0.1], abs=0.015)
    assert shown.min() == 4


def test_a_mask_follows_from_the_seed_the_epoch_and_the_row():
    keys = [(0, 1, 0), (0, 1, 0), (1, 1, 0), (0, 2, 0), (0, 1, 1)]
    masks = [mask(row_of(99), VOCABULARY, 0.15, seed=seed, epoch=epoch, row=row).tokens for seed, epoch, row in keys]
    assert [np.array_equal(masks[0], other) for other in masks[1:]] == [True, False, False, False]


def test_the_shortest_row_has_a_token_to_predict():
    assert mask(row_of(1), VOCABULARY, 1e-9, seed=0, epoch=1, row=0).chosen.tolist() == [1]


@pytest.mark.parametrize("block", [3, 16, 512])
def test_packed_rows_give_the_loss_and_gradients_of_padded_ones(block, monkeypatch):
    monkeypatch.setattr(network, "BLOCK", block)
    rows = [mask(row_of(length), VOCABULARY, 0.3, seed=0, epoch=1, row=0) for length in (40, 1, 13, 29)]
    stock, ours = (tiny.model(initializer_range=0.3) for _ in range(2))
    tokens = pad_sequence([torch.tensor(row.tokens).long() for row in rows], batch_first=True)
    wanted = torch.full_like(tokens, -100)
    for index, row in enumerate(rows):
        wanted[index, row.chosen] = torch.tensor(row.labels).long()
    expected = stock(tokens, attention_mask=tokens != 0, labels=wanted).loss
    inputs, labels = pack(rows, torch.device("cpu"))
    loss = functional.cross_entropy(network.Network(ours)(*inputs), labels)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        torch.autograd.grad(loss, list(ours.parameters())), torch.autograd.grad(expected, list(stock.parameters()))
    )
