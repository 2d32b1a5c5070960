"""Dropout that follows from the seed and the sample's number, so that it is the same on any number of ranks."""

from collections.abc import Sequence

import numpy as np
import torch

LEVELS = 1 << 16
DRAWS_IN_WORD = 4


def masks(
    widths: Sequence[int], share: float, seed: int, samples: range, device: torch.device
) -> Sequence[torch.Tensor]:
    """Return each layer's factors, [samples, width]. A `share` of them are 0, and their mean is 1."""
    words = -(-sum(widths) // DRAWS_IN_WORD)
    bits = np.random.PCG64(seed)
    bits.advance(samples.start * words)
    draws = bits.random_raw((len(samples), words)).view(np.uint16)[:, : sum(widths)]
    dropped = int(share * LEVELS)
    kept = torch.from_numpy((draws >= dropped).view(np.uint8)).to(device)
    return kept.float().mul_(LEVELS / (LEVELS - dropped)).split_with_sizes(widths, dim=1)
