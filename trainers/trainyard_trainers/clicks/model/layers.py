"""Dense layers whose parameters lie as in HugeCTR's dense file: in layer order, a weight [in, out], then its bias."""

import itertools
from collections.abc import Sequence

import torch
from torch import nn


class Layer(nn.Module):
    """A fully connected layer with ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.bias, values, self.weight).relu_()

    def extra_repr(self) -> str:
        return " -> ".join(map(str, self.weight.shape))


class Logit(Layer):
    """The last layer, always in fp32: bf16 would round most rows' scores into ties."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 1)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        with torch.autocast(values.device.type, enabled=False):
            return torch.addmv(self.bias, values.float(), self.weight.squeeze(1))


def stack(widths: Sequence[int]) -> nn.Sequential:
    """Return a layer from each width to the next."""
    return nn.Sequential(*itertools.starmap(Layer, itertools.pairwise(widths)))
