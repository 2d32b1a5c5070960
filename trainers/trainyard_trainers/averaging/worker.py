"""One worker's part in a round. This module is sent to Ray's workers whole, so it imports nothing of ours."""

import time
import zlib
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

NOISE = 0.1

Weights = dict[str, torch.Tensor]


class Assignment(NamedTuple):
    worker: int
    round: int
    samples: int
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int


class Outcome(NamedTuple):
    weights: Weights
    samples: int
    losses: list[float]
    """Each epoch's mean loss."""
    seconds: float


class Network(nn.Module):
    def __init__(self, features: int = 10, hidden_width: int = 50) -> None:
        super().__init__()
        self.hidden = nn.Linear(features, hidden_width)
        self.output = nn.Linear(hidden_width, 1)

    @classmethod
    def with_weights(cls, weights: Weights) -> "Network":
        hidden_width, features = weights["hidden.weight"].shape
        network = cls(features, hidden_width)
        network.load_state_dict(weights)
        return network

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        predictions: torch.Tensor = self.output(self.hidden(inputs).relu())
        return predictions.squeeze(-1)


def draw_samples(count: int, features: int, seed: int, owner: int | str) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw inputs that only this owner gets, with their targets.

    All owners' targets follow one rule: a slope, a bend and some noise.
    """
    slope, bend = functional.normalize(torch.randn(2, features, generator=_generator(seed, "rule")))
    generator = _generator(seed, "samples", owner)
    inputs = torch.randn(count, features, generator=generator)
    return inputs, inputs @ slope + (inputs @ bend).relu() + NOISE * torch.randn(count, generator=generator)


def train_locally(assignment: Assignment, weights: Weights) -> Outcome:
    """Train one worker for one round. The same arguments give the same weights, so a lost task can run again."""
    began = time.perf_counter()
    network = Network.with_weights(weights)
    inputs, targets = draw_samples(assignment.samples, network.hidden.in_features, assignment.seed, assignment.worker)
    order = _generator(assignment.seed, "order", assignment.worker, assignment.round)
    losses = []
    for _ in range(assignment.epochs):
        total = 0.0
        for rows in torch.split(torch.randperm(assignment.samples, generator=order), assignment.batch_size):
            loss = functional.mse_loss(network(inputs[rows]), targets[rows])
            _descend(network, loss, assignment.learning_rate)
            total += loss.item() * len(rows)
        losses.append(total / assignment.samples)
    return Outcome(dict(network.state_dict()), assignment.samples, losses, time.perf_counter() - began)


def _descend(network: Network, loss: torch.Tensor, rate: float) -> None:
    """Take one step of plain SGD. torch.optim would import the compiler, which takes longer than a whole round."""
    weights = list(network.parameters())
    gradients = torch.autograd.grad(loss, weights)
    with torch.no_grad():
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.sub_(gradient, alpha=rate)


def _generator(*purpose: int | str) -> torch.Generator:
    return torch.Generator().manual_seed(zlib.crc32(repr(purpose).encode()))
