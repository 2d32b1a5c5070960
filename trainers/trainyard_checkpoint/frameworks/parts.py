"""Parts of the state that both frameworks' loops need, and the settings of each further loop in one script."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.state.models import ModelAdapter
from trainyard_checkpoint.storage import locate

_loops = itertools.count(1)


def settings_for_next_loop() -> Settings:
    """Return the job's settings. Each train() or fit() after a script's first has a folder of its own."""
    settings, number = Settings.from_environment(), next(_loops)
    if not settings.uri or number == 1:
        return settings
    return dataclasses.replace(settings, uri=(locate(settings.uri) / f"loop-{number}").uri)


class Accessors:
    """A part that is read and written by two functions."""

    differs_between_runs = True
    """A framework's own state holds timings and folders' names, so a drill does not compare it."""
    suits_any_size = True

    def __init__(self, read: Callable[[], Any], write: Callable[[Any], object]) -> None:
        self._read, self._write = read, write

    def state_dict(self) -> Any:
        return self._read()

    def load_state_dict(self, state: Any) -> None:
        self._write(state)


class BestFiles:
    """The files of the best model so far, which the framework reads again when training ends.

    They are artifacts too, but the last set of artifacts may be older than the checkpoint, and then lacks them.
    """

    differs_between_runs = suits_any_size = True

    def __init__(self, paths: Callable[[], Iterable[str]], rank: int) -> None:
        self._paths, self._rank = paths, rank

    def state_dict(self) -> dict[str, Any]:
        paths = [path for path in self._paths() if os.path.isfile(path)] if self._rank == 0 else []
        return {"paths": paths, "contents": [_mapped(path) for path in paths]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for path, content in zip(state["paths"], state["contents"]) if self._rank == 0 else ():
            if not (os.path.isfile(path) and torch.equal(_mapped(path), content)):
                locate(Path(path).absolute()).write(content.numpy().data)


class TrainedWeights(ModelAdapter):
    """Adapts a model whose frozen weights the script loads anew in each attempt, as under PEFT."""

    def read(self) -> Any:
        kept = {
            name for name, parameter in self.part.named_parameters(remove_duplicate=False) if parameter.requires_grad
        }
        kept.update(name for name, _ in self.part.named_buffers(remove_duplicate=False))
        state = super().read()
        for key in [key for key in state if self._live_keys[key] not in kept]:
            del state[key]
        return state

    def write(self, state: Any) -> None:
        self.part.load_state_dict({self._live_keys[key]: value for key, value in state.items()}, strict=False)


def _mapped(path: str) -> torch.Tensor:
    return torch.from_file(path, size=os.path.getsize(path), dtype=torch.uint8)
