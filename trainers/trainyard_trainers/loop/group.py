"""The ranks that train together, and what they agree on."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from trainyard_agent import JobError, warn
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS

T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    """This rank's view of the ranks that train together.

    Every rank must call the methods that communicate, and in the same order.
    """

    rank: int
    size: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """Whether this is the one rank that prints, reports and writes."""
        return self.rank == 0

    def say(self, line: str) -> None:
        if self.leads:
            print(line, flush=True)

    def warn(self, reason: str, message: str) -> None:
        """Put a warning in the job's Events and in the log, from rank 0 only."""
        if self.leads:
            warn(reason, message)
        self.say(f"warning: {message}")

    def sum(self, *values: torch.Tensor | float) -> list[float]:
        """Return each value added up over the ranks. For a mean, divide by a summed count of rows."""
        numbers = torch.tensor([float(value) for value in values], dtype=torch.float64)
        dist.all_reduce(numbers)
        return numbers.tolist()

    def gather(self, value: T) -> list[T]:
        """Return every rank's value, in the order of the ranks."""
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        return values

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Wait for all ranks at the block's end, and if one raised a JobError, raise it on all.

        Otherwise the others would fail on a closed connection, which hides the cause. The block must not communicate.
        """
        failure = None
        try:
            yield
        except JobError as error:
            failure = error
        for rank, found in enumerate(self.gather(failure)):
            if found is not None:
                raise JobError(found.reason, f"rank {rank}: {found}" if rank else found.message, found.retry)


def join() -> Group:
    """Join the ranks that the launcher's variables describe. With no launcher, return a group of one."""
    device = _device()
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        store = dist.HashStore()  # type: ignore[attr-defined]
        dist.init_process_group(backend, store=store, rank=0, world_size=1)
    else:
        dist.init_process_group(backend)
    return Group(dist.get_rank(), dist.get_world_size(), device)


def _device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    index, count = int(os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= count:
        message = f"local rank {index} has no GPU: this node has {count}. Set processesPerNode to {count} or fewer"
        raise JobError(INVALID_PARAMETERS, message)
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
