"""DLRM's dense network."""

from typing import Any

import torch
from torch import nn

from trainyard.api.trainers.ctr import Dlrm
from trainyard_trainers.clicks.model.layers import Logit, stack


class DlrmNetwork(nn.Module):
    """Maps dense columns [rows, columns] and embeddings [rows, slots, width] to a logit for each row."""

    pairs: torch.Tensor

    def __init__(self, parameters: Dlrm, dense_columns: int) -> None:
        super().__init__()
        vectors = 1 + len(parameters.slot_sizes)
        rows, columns = torch.tril_indices(vectors, vectors, -1)
        self.register_buffer("pairs", rows * vectors + columns, persistent=False)
        top = [parameters.embedding_width + len(self.pairs) + 1, *parameters.top_layers]
        self.bottom = stack([dense_columns, *parameters.bottom_layers, parameters.embedding_width])
        self.top = stack(top)
        self.logit = Logit(top[-1])

    def forward(self, dense: torch.Tensor, embedded: torch.Tensor, first_sample: int = 0) -> torch.Tensor:
        bottom = self.bottom(dense)
        vectors = torch.cat([bottom.unsqueeze(1), embedded.to(bottom.dtype)], dim=1)
        dots = _Dots.apply(vectors).flatten(1).index_select(1, self.pairs)  # type: ignore[no-untyped-call]
        logits: torch.Tensor = self.logit(self.top(torch.cat([bottom, dots, bottom.new_zeros(len(dense), 1)], dim=1)))
        return logits


class _Dots(torch.autograd.Function):
    """The dot products of all pairs of a row's vectors.

    The gradient takes one matrix product here, where autograd would take two and a sum.
    """

    @staticmethod
    def forward(context: Any, vectors: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(vectors)
        return torch.bmm(vectors, vectors.mT)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> torch.Tensor:
        [gradient], [vectors] = gradients, context.saved_tensors
        return torch.bmm(gradient + gradient.mT, vectors)
