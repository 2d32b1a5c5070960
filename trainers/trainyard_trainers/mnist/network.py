"""The convolutional network."""

import torch
from torch import nn
from torch.nn import functional


class Network(nn.Module):
    """Maps normalised images, [rows, 1, 28, 28], to the log-probability of each digit."""

    def __init__(self, dropout: float = 0.5) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 10, 5)
        self.conv2 = nn.Conv2d(10, 20, 5)
        self.fc1 = nn.Linear(320, 50)
        self.fc2 = nn.Linear(50, 10)
        self.dropout = dropout

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = _pool(self.conv1(images))
        maps = _pool(functional.dropout2d(self.conv2(maps), self.dropout, self.training))
        hidden = functional.dropout(self.fc1(maps.flatten(1)).relu(), self.dropout, self.training)
        return functional.log_softmax(self.fc2(hidden).float(), dim=1)


def _pool(maps: torch.Tensor) -> torch.Tensor:
    # On a CPU, pooling is several times faster with the channels last.
    return functional.max_pool2d(maps.contiguous(memory_format=torch.channels_last), 2).relu()


def normalise(pixels: torch.Tensor) -> torch.Tensor:
    """Turn bytes of the shape [rows, 28, 28] into the network's input."""
    return (pixels.unsqueeze(1) / 255 - 0.1307) / 0.3081
