"""Communication between ranks, on a gloo group apart from the one that trains.

There is no all-gather here. Long values go to rank 0, which answers each rank, so what any other rank receives does not
grow with the number of ranks.
"""

from __future__ import annotations

import contextlib
import datetime
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from trainyard_agent import JobError

TIMEOUT = datetime.timedelta(hours=6)  # for the slowest rank's upload; a rank that dies is noticed at once

T = TypeVar("T")


class Ranks:
    """A group of all ranks. Every rank makes one, and calls its methods in the same order, from one thread at a time.

    Values travel as JSON, because torch's own collectives of objects need NumPy. A pod that is replaced after an
    upgrade gets a newer copy of this package, so raise the agent's EXCHANGE with any change to what ranks send.
    """

    def __init__(self) -> None:
        joined = dist.is_available() and dist.is_initialized()
        self.rank, self.size = (dist.get_rank(), dist.get_world_size()) if joined else (0, 1)
        self.leads = self.rank == 0
        self._group: Any = dist.new_group(backend="gloo", timeout=TIMEOUT) if self.size > 1 else None

    def each(self, work: Callable[[], T]) -> T:
        """Do the work on every rank, and return this rank's result. If any rank raises a JobError, all raise it."""
        failure = None
        try:
            result = work()
        except JobError as error:
            failure = [error.reason, error.message, error.retry]
        [from_last] = self.start_maximum([self.size - self.rank if failure else 0])()
        if from_last:
            raise JobError(*self.broadcast(failure, source=self.size - from_last))  # the lowest failed rank's
        return result

    def leader(self, work: Callable[[], Any]) -> Any:
        """Do the work on rank 0, and give all ranks its result or its JobError."""
        return self.broadcast(self.each(lambda: work() if self.leads else None))

    def on_any(self, condition: bool) -> bool:
        """Return whether the condition holds on at least one rank."""
        return bool(self.start_maximum([condition])()[0])

    def broadcast(self, value: Any, source: int = 0) -> Any:
        """Return the source rank's value on every rank."""
        if self.size == 1:
            return value
        [text] = self._padded([value if self.rank == source else None])
        dist.broadcast(_tensor(text), source, self._group)
        return json.loads(text)

    def gather(self, value: Any) -> list[Any]:
        """Return every rank's value on rank 0, and an empty list on the others."""
        if self.size == 1:
            return [value]
        [text] = self._padded([value])
        received = [bytearray(len(text)) for _ in range(self.size if self.leads else 0)]
        dist.gather(_tensor(text), list(map(_tensor, received)) or None, 0, self._group)
        return list(map(json.loads, received))

    def scatter(self, values: Sequence[Any]) -> Any:
        """Return this rank's item of rank 0's `values`. What the other ranks pass is ignored."""
        if self.size == 1:
            return values[0]
        texts = self._padded(values if self.leads else [None])
        received = bytearray(len(texts[0]))
        dist.scatter(_tensor(received), list(map(_tensor, texts)) if self.leads else None, 0, self._group)
        return json.loads(received)

    def start_maximum(self, numbers: list[int]) -> Callable[[], list[int]]:
        """Start to find each number's maximum over the ranks, and return a function that waits for the maxima."""
        if self.size == 1:
            return lambda: numbers
        tensor = torch.tensor(numbers, dtype=torch.int64, device="cpu")
        work = dist.all_reduce(tensor, dist.ReduceOp.MAX, self._group, async_op=True)

        def finish() -> list[int]:
            work.wait()
            return tensor.tolist()

        return finish

    def exchange(self, sends: Sequence[tuple[torch.Tensor, int]], receives: Sequence[tuple[torch.Tensor, int]]) -> None:
        """Send and receive tensors, each to or from the rank beside it. Two ranks list theirs in the same order."""
        works = []
        for start, transfers in ((dist.irecv, receives), (dist.isend, sends)):
            counts: Counter[int] = Counter()
            for tensor, rank in transfers:
                works.append(start(tensor, rank, self._group, counts[rank]))
                counts[rank] += 1
        for work in filter(None, works):
            work.wait()

    def close(self) -> None:
        if self._group is not None and dist.is_initialized():
            with contextlib.suppress(ValueError):  # the program has destroyed its groups and made new ones
                dist.destroy_process_group(self._group)

    def _padded(self, values: Sequence[Any]) -> list[bytearray]:
        """Return the values as JSON, padded to the longest of any rank, since gloo needs equal lengths."""
        texts = [json.dumps(value).encode() for value in values]
        [longest] = self.start_maximum([max(map(len, texts))])()
        return [bytearray(text.ljust(longest)) for text in texts]


def _tensor(text: bytearray) -> torch.Tensor:
    return torch.frombuffer(text, dtype=torch.uint8)
