"""Embedding tables, sharded over the ranks by TorchRec. Their optimizer is fused into the backward pass."""

import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from torch.overrides import TorchFunctionMode
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.sharding_plan import construct_module_sharding_plan, table_wise
from torchrec.distributed.types import ShardingEnv

from trainyard_trainers.loop.group import Group

CHUNK_BYTES = 8 << 20

logging.getLogger("torch.fx._symbolic_trace").setLevel(logging.ERROR)  # it warns of a call that TorchRec makes


def place(sizes: Sequence[int], ranks: int) -> list[int]:
    """Return the rank that holds each table. The largest go first, each to the rank with the fewest rows so far."""
    loads, owners = [0] * ranks, [0] * len(sizes)
    for slot in sorted(range(len(sizes)), key=lambda slot: -sizes[slot]):
        owners[slot] = loads.index(min(loads))
        loads[owners[slot]] += sizes[slot]
    return owners


class Tables(torch.nn.Module):
    """One embedding table for each slot, each whole on one rank. All ranks must make and call the module together."""

    def __init__(self, sizes: Sequence[int], width: int, learning_rate: float, seed: int, group: Group) -> None:
        super().__init__()
        self.sizes, self.width, self.owners = list(sizes), width, place(sizes, group.size)
        self.offsets = [0, *itertools.accumulate(sizes)]
        """Where each slot's keys begin when all are counted through, and last, the number of keys."""
        self._names = [f"slot{slot}" for slot in range(len(sizes))]
        self._order: torch.Tensor | None = None
        self.bags = self._shard(learning_rate, group)
        state = self.bags.state_dict()
        self.local: dict[int, torch.Tensor] = {
            slot: shard.tensor.detach()
            for slot, name in enumerate(self._names)
            for shard in state[f"embedding_bags.{name}.weight"].local_shards()
        }
        """The live weights of this rank's tables, by slot."""
        for slot in self.local:
            self._fill(slot, seed)

    def forward(self, keys: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Return the sum of each row's vectors in each slot, as [rows, slots, width]."""
        pooled = self.bags(KeyedJaggedTensor(self._names, keys, lengths=lengths)).wait()
        embedded: torch.Tensor = pooled.values().view(-1, len(self._names), self.width)
        if (names := pooled.keys()) == self._names:
            return embedded
        if self._order is None:  # the slots arrive grouped by the rank that holds them
            self._order = torch.tensor([names.index(name) for name in self._names], device=embedded.device)
        return embedded.index_select(1, self._order)

    def chunks(self, rows: int) -> Iterator[slice]:
        """Cut a number of rows into runs whose vectors take CHUNK_BYTES at most."""
        each = CHUNK_BYTES // (4 * self.width)
        return (slice(start, min(start + each, rows)) for start in range(0, rows, each))

    def _shard(self, learning_rate: float, group: Group) -> Any:
        configs = [
            EmbeddingBagConfig(name=name, num_embeddings=size, embedding_dim=self.width, feature_names=[name])
            for name, size in zip(self._names, self.sizes, strict=True)
        ]
        outline = EmbeddingBagCollection(configs, device=torch.device("meta"))
        sharder = EmbeddingBagCollectionSharder({"optimizer": EmbOptimType.EXACT_SGD, "learning_rate": learning_rate})
        places = [table_wise(owner, compute_kernel="fused") for owner in self.owners]
        sharding = construct_module_sharding_plan(
            outline,
            dict(zip(self._names, places, strict=True)),
            sharder,
            local_size=int(os.environ.get("LOCAL_WORLD_SIZE", group.size)),
            world_size=group.size,
            device_type=group.device.type,
        )
        with _Unfilled():
            return sharder.shard(outline, sharding, ShardingEnv.from_process_group(dist.group.WORLD), group.device)

    def _fill(self, slot: int, seed: int) -> None:
        """Fill a table with uniform values within 1/sqrt(rows) of zero.

        Each table has its own generator, so it gets the same values on any rank.
        """
        table, random = self.local[slot], np.random.SFC64([seed, slot])
        for rows in self.chunks(len(table)):
            draws = random.random_raw(table[rows].numel() // 4).view(np.int16)  # much quicker than drawing floats
            table[rows].copy_(torch.from_numpy(draws).view(-1, self.width)).mul_(len(table) ** -0.5 / 2**15)


class _Unfilled(TorchFunctionMode):
    """A mode that skips TorchRec's random fill of the tables.

    The fill would take seconds at each start and then be overwritten, and TorchRec has no switch for it.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return args[0] if func is torch.Tensor.uniform_ else func(*args, **kwargs or {})
