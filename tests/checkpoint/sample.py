"""The program that wrote the checkpoints in samples/, and that must be able to go on from each of them.

usage: TRAINYARD_CHECKPOINT_URI=... torchrun --nproc-per-node 2 sample.py
"""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

from trainyard_checkpoint import Checkpointer

SAVED_STEP = 2


class Network(nn.Module):
    """A model with tied weights, buffers, and a block to compile."""

    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(5, 3)
        self.block = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
        self.head = nn.Linear(3, 5, bias=False)
        self.head.weight = self.tokens.weight


def train(steps, settings=None, compiled=True):
    """Return the step that was resumed, the whole weights at the end, and the part that differs between ranks."""
    rank, model = dist.get_rank(), Network()
    for parameter in model.parameters():
        parameter.detach().copy_(torch.arange(parameter.numel()).view_as(parameter))
    if compiled:
        model.block = torch.compile(model.block, backend="eager")
    fully_shard(model)
    optimizer, reader = torch.optim.SGD(model.parameters(), lr=0.25, momentum=0.5), {"offset": 100 * rank}
    checkpoints = Checkpointer({"model": model, "optimizer": optimizer, "reader": reader}, settings=settings)
    start = checkpoints.restore()
    for _ in range(start, steps):
        for parameter in model.parameters():
            parameter.grad = parameter.detach().clone()  # powers of two keep the result exact on any machine
        optimizer.step()
        model.get_buffer("block.1.running_mean").add_(1 + rank)
        reader["offset"] += 1
    checkpoints.save(steps)
    checkpoints.close()
    return start, model.tokens.weight.full_tensor(), reader


if __name__ == "__main__":
    dist.init_process_group("gloo")
    train(SAVED_STEP)
    dist.barrier()
    dist.destroy_process_group()
