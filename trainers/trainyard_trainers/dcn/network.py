"""DCN's dense network."""

import torch
from torch import nn

from trainyard.api.trainers.ctr import Dcn
from trainyard_trainers.clicks.model.layers import Logit, stack
from trainyard_trainers.dcn.dropout import masks


class DcnNetwork(nn.Module):
    """Maps dense columns [rows, columns] and embeddings [rows, slots, width] to a logit for each row."""

    def __init__(self, parameters: Dcn, dense_columns: int) -> None:
        super().__init__()
        self._settings = parameters
        width = len(parameters.slot_sizes) * parameters.embedding_width + dense_columns
        self.cross = nn.ModuleList(Cross(width) for _ in range(parameters.cross_layers))
        self.deep = stack([width, *parameters.deep_layers])
        self.logit = Logit(parameters.deep_layers[-1] + width)

    def forward(self, dense: torch.Tensor, embedded: torch.Tensor, first_sample: int = 0) -> torch.Tensor:
        crossed = first = torch.cat([embedded.flatten(1), dense], dim=1)
        for layer in self.cross:
            crossed = layer(first, crossed)
        logits: torch.Tensor = self.logit(torch.cat([self._deep(first, first_sample), crossed], dim=1))
        return logits

    def _deep(self, values: torch.Tensor, first_sample: int) -> torch.Tensor:
        settings = self._settings
        if not (self.training and settings.dropout):
            return self.deep(values)  # type: ignore[no-any-return]
        samples = range(first_sample, first_sample + len(values))
        factors = masks(settings.deep_layers, settings.dropout, settings.seed, samples, values.device)
        for layer, mask in zip(self.deep, factors, strict=True):
            values = layer(values) * mask
        return values


class Cross(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        # Small, since each layer raises the degree of the polynomial by one.
        self.weight = nn.Parameter(torch.randn(width) * 0.01)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, first: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(values + self.bias, first, (values @ self.weight).unsqueeze(1))

    def extra_repr(self) -> str:
        return f"{len(self.weight)} -> {len(self.weight)}"
