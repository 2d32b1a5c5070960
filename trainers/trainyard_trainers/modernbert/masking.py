"""Choosing the tokens to predict, and packing masked rows end to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from trainyard_trainers.modernbert.data.vocabulary import Tokens, Vocabulary

MASKED, RANDOM = 0.8, 0.1
"""Of the chosen tokens, the shares that become the mask token and a random one. The rest stay."""


class Masked(NamedTuple):
    tokens: Tokens
    chosen: NDArray[np.intp]
    labels: Tokens


class Packed(NamedTuple):
    """The network's arguments: rows with no padding between them."""

    tokens: torch.Tensor
    positions: torch.Tensor
    chosen: torch.Tensor
    lengths: torch.Tensor
    """The rows' lengths. They stay on the CPU, where they are read."""


NOTHING = Masked(np.zeros(1, np.int32), np.zeros(0, np.intp), np.zeros(0, np.int32))
"""A row whose loss and gradients are zero. A rank with no rows trains on it, to take part in the all-reduce."""


def mask(tokens: Tokens, vocabulary: Vocabulary, probability: float, *, seed: int, epoch: int, row: int) -> Masked:
    """Choose and mask a row's tokens, as a pure function of the arguments.

    At least one token is chosen, and never a special one.
    """
    random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(epoch, row)))
    candidates = np.flatnonzero(vocabulary.is_ordinary[tokens])
    count = max(1, int(len(candidates) * probability + random.random()))  # rounded at random, so the mean is right
    chosen = np.sort(random.permutation(candidates)[:count])
    fate, labels, masked = random.random(len(chosen)), tokens[chosen], np.array(tokens)
    others = np.where(fate < MASKED + RANDOM, random.choice(vocabulary.ordinary, len(chosen)), labels)
    masked[chosen] = np.where(fate < MASKED, vocabulary.mask, others)
    return Masked(masked, chosen, labels)


def pack(rows: Sequence[Masked], device: torch.device) -> tuple[Packed, torch.Tensor]:
    """Return the network's arguments for these rows, and the labels of the scores that it will give."""
    lengths = [len(row.tokens) for row in rows]
    starts = np.cumsum([0, *lengths[:-1]])
    tokens, positions, chosen, labels = (
        torch.from_numpy(np.concatenate(parts, dtype=np.int64)).to(device, non_blocking=True)
        for parts in (
            [row.tokens for row in rows],
            [np.arange(length) for length in lengths],
            [row.chosen + start for row, start in zip(rows, starts, strict=True)],
            [row.labels for row in rows],
        )
    )
    return Packed(tokens, positions, chosen, torch.tensor(lengths)), labels
