"""Checkpoints and storage for training programs."""

import importlib
from typing import TYPE_CHECKING, Any

from trainyard_agent import JobError
from trainyard_checkpoint.settings import Settings

if TYPE_CHECKING:
    from trainyard_checkpoint.batches import Batches
    from trainyard_checkpoint.checkpointer import Checkpointer
    from trainyard_checkpoint.reading.loading import load

__all__ = ["Batches", "Checkpointer", "JobError", "Settings", "load"]

_NEED_TORCH = {"Batches": "batches", "Checkpointer": "checkpointer", "load": "reading.loading"}


def __getattr__(name: str) -> Any:
    """Import the calls that need torch on first use, so that a program that only uses storage never imports it."""
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_NEED_TORCH[name]}"), name)
