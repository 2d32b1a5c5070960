"""Data parallelism that adds up gradients in the same order from its first step on."""

import torch
from torch.nn.parallel import DistributedDataParallel


def replicate(model: torch.nn.Module, *example: torch.Tensor) -> DistributedDataParallel:
    """Wrap the model in DistributedDataParallel, and make one backward pass that leaves no trace.

    DDP regroups its gradients after its first backward pass, which changes the sums of more than two ranks. Without
    this pass, a resumed run's first step would differ from the same step of an unbroken run.
    """
    parallel = DistributedDataParallel(model)
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    with torch.random.fork_rng({tensor.device for tensor in example if tensor.is_cuda}):
        parallel(*example).sum().backward()
    model.zero_grad()
    for buffer, before in buffers:
        buffer.copy_(before)
    return parallel
