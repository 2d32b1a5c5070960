"""Listing the pieces that a rank holds, quickly enough to do it after every step."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.saving import staging
from trainyard_checkpoint.saving.layout import Description
from trainyard_checkpoint.state import shards
from trainyard_checkpoint.state.optimizers import OptimizerAdapter, parameters_of
from trainyard_checkpoint.state.parts import State

SAMPLE_LENGTH = 16
INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Held(NamedTuple):
    """A piece of a live tensor."""

    path: str
    offsets: tuple[int, ...]
    shape: torch.Size
    length: int
    data: torch.Tensor
    shared: bool
    whole: torch.Tensor | None
    """The whole tensor, if an optimizer steps it. Only then may the piece be copied during the next step."""
    sample: torch.Tensor | None


def bits(data: torch.Tensor) -> torch.Tensor:
    """Return a view as integers, in which a NaN equals itself."""
    return data.view(INTEGERS[data.element_size()])


def sample_of(data: torch.Tensor) -> torch.Tensor:
    """Return a view of a few elements, spread along the longest dimension."""
    size, stride = max(zip(data.shape, data.stride()), key=lambda axis: axis[0], default=(1, 1))
    count = min(size, SAMPLE_LENGTH)
    return bits(data).as_strided((count,), (stride * (size // count),))


class Holdings:
    def __init__(self, state: State, ranks: Ranks) -> None:
        self._state, self._ranks = state, ranks
        self._known: dict[str, tuple[object, list[Held]]] = {}
        """The pieces of the optimizers' tensors, which stay where they are. Keeping others could keep their memory."""

    def read(self) -> tuple[Description, list[Held]]:
        description, capture = staging.captured(self._state, self._ranks)
        known, self._known, held = self._known, {}, []
        stepped = functools.cache(self._stepped)
        for path, tensor in capture.tensors.items():
            shared = path in capture.shared
            place = _place_of(tensor) if shared else None
            if place and path in known and known[path][0] == place:
                self._known[path] = known[path]
                held += known[path][1]
                continue
            found = staging.pieces_of(path, tensor)
            steps = bool(place and found and _storage_of(found[0].data) in stepped())
            pieces = [_held(path, piece, shared, tensor if steps else None) for piece in found]
            self._known.update({path: (place, pieces)} if steps else {})
            held += pieces
        return description, held

    def _stepped(self) -> set[int]:
        """Return the addresses of the optimizers' parameters and state."""
        tensors: list[Any] = []
        for adapter in self._state.adapters.values():
            if isinstance(adapter, OptimizerAdapter):
                optimizer = adapter.stepping()
                states: Iterable[Any] = optimizer.state.values()
                tensors += parameters_of(adapter.part)
                tensors += (value for state in states if isinstance(state, dict) for value in state.values())
        return {_storage_of(local) for local in map(_local, tensors) if local is not None}


def _held(path: str, piece: shards.Shard, shared: bool, whole: torch.Tensor | None) -> Held:
    offsets, data = piece
    sample = None if whole is None else sample_of(data)
    return Held(path, offsets, data.shape, shards.byte_count(data), data, shared, whole, sample)


def _local(tensor: Any) -> torch.Tensor | None:
    """Return a plain tensor or a DTensor's local part, and None for anything else."""
    local = tensor if type(tensor) is torch.Tensor else getattr(tensor, "_local_tensor", tensor)
    plain = type(local) in (torch.Tensor, torch.nn.Parameter) and local.layout == torch.strided
    return local if plain and local.element_size() in INTEGERS else None


def _place_of(tensor: torch.Tensor) -> object:
    local = _local(tensor)
    return None if local is None else (local.data_ptr(), local.shape, local.stride(), local.dtype)


def _storage_of(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
