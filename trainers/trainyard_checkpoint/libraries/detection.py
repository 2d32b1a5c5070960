"""Choosing the adapter for each object that a program names as a part of its state."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from typing import Any

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.libraries.fsdp import FsdpModelAdapter, FsdpOptimizerAdapter, steps_flat_shards, uses_fsdp
from trainyard_checkpoint.libraries.torchdata import LoaderAdapter
from trainyard_checkpoint.libraries.zero import ZeroAdapter
from trainyard_checkpoint.state.adapters import Adapter, DictAdapter, GeneratorAdapter
from trainyard_checkpoint.state.models import ModelAdapter, unwrapped
from trainyard_checkpoint.state.optimizers import OptimizerAdapter


def adapt(parts: Mapping[str, Any]) -> dict[str, Adapter]:
    """Return an adapter for each part, by its name."""
    for name in parts:
        if not isinstance(name, str) or not name or "/" in name:
            raise JobError(errors.INVALID_STATE, f"{name!r} cannot name a part of the state. Use a word")
    models = {name: unwrapped(part) for name, part in parts.items() if isinstance(part, torch.nn.Module)}
    sharded = {name: FsdpModelAdapter(model) for name, model in models.items() if uses_fsdp(model)}
    return {
        name: sharded.get(name) or _adapter(name, models.get(name, part), list(sharded.values()))
        for name, part in parts.items()
    }


def _adapter(name: str, part: Any, fsdp_models: list[FsdpModelAdapter]) -> Adapter:
    if isinstance(part, Adapter):
        return part
    if isinstance(part, torch.nn.Module):
        return ModelAdapter(part)
    if isinstance(part, torch.optim.Optimizer):
        return _optimizer_adapter(part, fsdp_models)
    if isinstance(part, (dict, argparse.Namespace)):
        return DictAdapter(part if isinstance(part, dict) else vars(part))
    if isinstance(part, torch.Generator):
        return GeneratorAdapter(part)
    if not (hasattr(part, "state_dict") and hasattr(part, "load_state_dict")):
        message = f"{name} is a {type(part).__name__}, with no state_dict and load_state_dict. Put it in a dict"
        raise JobError(errors.INVALID_STATE, message)
    return LoaderAdapter(part) if isinstance(part, torch.utils.data.DataLoader) else Adapter(part)


def _optimizer_adapter(optimizer: torch.optim.Optimizer, fsdp_models: list[FsdpModelAdapter]) -> Adapter:
    zero = sys.modules.get("torch.distributed.optim")  # slow to import; a program that uses ZeRO already has
    if zero and isinstance(optimizer, zero.ZeroRedundancyOptimizer):
        return ZeroAdapter(optimizer)
    for model in fsdp_models:
        if model.is_trained_by(optimizer):
            return FsdpOptimizerAdapter(optimizer, model)
    adapter = OptimizerAdapter(optimizer)
    adapter.replicated = not steps_flat_shards(optimizer)  # without its model, each rank can only keep what it has
    return adapter
