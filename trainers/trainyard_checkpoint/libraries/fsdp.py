"""The older FullyShardedDataParallel, whose flat parameters torch must turn into sharded tensors for a checkpoint."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

import torch

from trainyard_checkpoint.state.models import ModelAdapter
from trainyard_checkpoint.state.optimizers import OptimizerAdapter, is_by_name, parameters_of

MODULE = "torch.distributed.fsdp"
"""This module is slow to import, so it is only looked up: a program that uses FSDP has already imported it."""


def uses_fsdp(model: torch.nn.Module) -> bool:
    return MODULE in sys.modules and bool(sys.modules[MODULE].FullyShardedDataParallel.fsdp_modules(model))


def steps_flat_shards(optimizer: torch.optim.Optimizer) -> bool:
    """Whether an optimizer's parameters are this rank's shards, which look like plain tensors."""
    return any(getattr(parameter, "_fsdp_flattened", False) for parameter in parameters_of(optimizer))


class FsdpModelAdapter(ModelAdapter):
    """Adapts a model that is or holds a FullyShardedDataParallel. No rank gathers the whole model."""

    def read(self) -> Any:
        with self.sharded():
            return super().read()

    def write(self, state: Any) -> None:
        with self.sharded():
            super().write(state)

    def is_replicated(self, key: str) -> bool:
        """Count every tensor but the buffers as a parameter, since FSDP hides the real ones in flat parameters."""
        return not self.is_buffer(key)

    def sharded(self) -> contextlib.AbstractContextManager[Any]:
        """Return a context in which the model's and its optimizers' state dicts are sharded."""
        fsdp = sys.modules[MODULE]
        context: contextlib.AbstractContextManager[Any] = fsdp.FullyShardedDataParallel.state_dict_type(
            self.part, fsdp.StateDictType.SHARDED_STATE_DICT
        )
        return context

    def is_trained_by(self, optimizer: torch.optim.Optimizer) -> bool:
        return not set(map(id, self.part.parameters())).isdisjoint(map(id, parameters_of(optimizer)))


class FsdpOptimizerAdapter(OptimizerAdapter):
    """Adapts an FSDP model's optimizer. Its state is stored by the parameters' names, and sharded as they are."""

    def __init__(self, part: torch.optim.Optimizer, model: FsdpModelAdapter) -> None:
        super().__init__(part)
        self._model, self._fsdp = model, sys.modules[MODULE].FullyShardedDataParallel

    def read(self) -> Any:
        with self._model.sharded():
            return self._fsdp.optim_state_dict(self._model.part, self.part)

    def write(self, state: Any) -> None:
        if is_by_name(state):  # format 1 holds the optimizer's own state dict
            with self._model.sharded():
                state = self._fsdp.optim_state_dict_to_load(self._model.part, self.part, state)
        self.part.load_state_dict(state)

    def _parameters_by_label(self) -> Mapping[str, torch.Tensor]:
        with self._model.sharded():
            weights: Mapping[str, torch.Tensor] = self._model.part.state_dict()
        return weights
