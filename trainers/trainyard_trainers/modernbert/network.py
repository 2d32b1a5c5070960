"""ModernBERT over packed rows: nothing is padded, and only the chosen tokens are scored."""

from typing import Any, NamedTuple

import torch
from torch.nn import functional
from transformers import AttentionInterface

ATTENTION = "trainyard_packed"
BLOCK = 512
"""A local layer attends this many queries at a time, so that its cost is linear in a row's length."""


class _Layout(NamedTuple):
    """What an attention layer gets in place of a mask."""

    lengths: list[int]
    band: torch.Tensor | None = None
    """For a local layer: which keys a block's queries see, from `reach` before the block to `reach` after it."""
    reach: int = 0


class Network(torch.nn.Module):
    """Maps the fields of a Packed to the scores of its chosen tokens, [chosen, vocabulary]."""

    def __init__(self, pretrained: Any) -> None:
        super().__init__()
        self.pretrained = pretrained
        pretrained.set_attn_implementation(ATTENTION)

    def forward(
        self, tokens: torch.Tensor, positions: torch.Tensor, chosen: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        model, rows = self.pretrained, lengths.tolist()
        reach, block = model.config.sliding_window, min(BLOCK, max(rows))
        band = torch.ones(block, block + 2 * reach, dtype=torch.bool, device=tokens.device).triu().tril(2 * reach)
        layouts = {"full_attention": _Layout(rows), "sliding_attention": _Layout(rows, band, reach)}
        hidden = model.model(input_ids=tokens[None], position_ids=positions[None], attention_mask=layouts)[0]
        scores: torch.Tensor = model.decoder(model.head(hidden[0].index_select(0, chosen)))
        return scores


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    layout: _Layout,
    dropout: float,
    scaling: float,
    **_: object,
) -> tuple[torch.Tensor, None]:
    """Let each row attend only to itself.

    Inputs are [1, heads, tokens, width], and the result [1, tokens, heads, width].
    """
    parts = []
    rows = zip(*(torch.split(tensor, layout.lengths, dim=2) for tensor in (query, key, value)), strict=True)
    for queries, keys, values in rows:
        for inputs in _blocks(queries, keys, values, layout):
            attended = functional.scaled_dot_product_attention(*inputs, dropout_p=dropout, scale=scaling)
            parts.append(attended.transpose(1, 2))
    return torch.cat(parts, dim=1), None


def _blocks(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, layout: _Layout
) -> list[tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor | None]]:
    if layout.band is None:
        return [(queries, keys, values, None)]
    blocks: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor | None]] = []
    length, reach = queries.shape[2], layout.reach
    for start in range(0, length, BLOCK):
        stop = min(start + BLOCK, length)
        low, high = max(0, start - reach), min(length, stop + reach)
        band = layout.band[: stop - start, low - start + reach : high - start + reach]
        blocks.append((queries[:, :, start:stop], keys[:, :, low:high], values[:, :, low:high], band))
    return blocks


AttentionInterface.register(ATTENTION, _attend)
