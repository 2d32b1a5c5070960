"""Finding a rank's shards of a tensor through torch's distributed checkpoint, and splitting them into pieces."""

from __future__ import annotations

import copy
import ctypes
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch.distributed._shard.sharded_tensor.api import ShardedTensor
from torch.distributed.checkpoint.metadata import MetadataIndex
from torch.distributed.checkpoint.planner_helpers import _create_chunk_list
from torch.distributed.checkpoint.utils import find_tensor_shard

from trainyard_agent import JobError
from trainyard_checkpoint import errors

PIECE_BYTES = 32 << 20


class Shard(NamedTuple):
    """A block of a tensor, and its offsets in the whole."""

    offsets: tuple[int, ...]
    data: torch.Tensor


def is_sharded(tensor: object) -> bool:
    return isinstance(tensor, ShardedTensor) or hasattr(tensor, "to_local") or hasattr(tensor, "__create_chunk_list__")


def local_shards(path: str, tensor: torch.Tensor) -> list[Shard]:
    """Return views of this rank's non-empty shards. An unsharded tensor is one shard."""
    if not is_sharded(tensor):
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_meta:
            message = f"{path} is a sparse, quantized or meta tensor. Have state_dict() return a dense one"
            raise JobError(errors.INVALID_STATE, message)
        return [Shard((0,) * tensor.dim(), tensor.detach())] if tensor.numel() else []
    with torch.no_grad():
        return [
            Shard(tuple(chunk.offsets), find_tensor_shard(tensor, MetadataIndex(path, chunk.offsets, index)).detach())
            for index, chunk in enumerate(_create_chunk_list(tensor))
            if chunk.sizes.numel()
        ]


def empty_like(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Allocate a tensor that is sharded as this one is. A ShardedTensor can only be copied, so it keeps its type."""
    return copy.deepcopy(tensor) if isinstance(tensor, ShardedTensor) else torch.empty_like(tensor, dtype=dtype)


def split(shard: Shard) -> Iterator[Shard]:
    """Yield pieces of at most PIECE_BYTES, so that a load needs little memory and reads little beyond its share."""
    data = shard.data
    if byte_count(data) <= PIECE_BYTES:
        yield shard
        return
    axis = next(axis for axis, size in enumerate(data.shape) if size > 1)
    rows = max(1, PIECE_BYTES * data.shape[axis] // byte_count(data))
    for index, part in enumerate(data.split_with_sizes(_lengths(data.shape[axis], rows), axis)):
        offsets = list(shard.offsets)
        offsets[axis] += index * rows
        yield from split(Shard(tuple(offsets), part))


def region(tensor: torch.Tensor, offsets: Sequence[int], lengths: Sequence[int]) -> torch.Tensor:
    return tensor[tuple(slice(start, start + length) for start, length in zip(offsets, lengths))]


def byte_count(tensor: torch.Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def memory(tensor: torch.Tensor) -> memoryview:
    """Return a view of a contiguous CPU tensor's bytes. The caller must keep the tensor alive while using it."""
    return memoryview((ctypes.c_char * byte_count(tensor)).from_address(tensor.data_ptr())).cast("B")


def _lengths(total: int, each: int) -> list[int]:
    return [min(each, total - start) for start in range(0, total, each)]
