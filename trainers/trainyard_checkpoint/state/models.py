"""Models, stored under the keys that they have when no part of them is compiled or wrapped."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.parallel import DataParallel, DistributedDataParallel

from trainyard_checkpoint.state.adapters import Adapter

WRAPPED = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
"""The attributes in which torch.compile, FSDP and activation checkpointing hold the module that they wrap."""


def unwrapped(model: Any) -> Any:
    """Return the model inside torch.compile and DistributedDataParallel."""
    if isinstance(model, DistributedDataParallel):
        return unwrapped(model.module)
    return unwrapped(model._modules["_orig_mod"]) if "_orig_mod" in model._modules else model


def without_wrappers(key: str) -> str:
    """Return a key of a state dict without the names in WRAPPED."""
    return ".".join(name for name in key.split(".") if name not in WRAPPED)


class ModelAdapter(Adapter):
    """Adapts a module. Its parameters count as replicated, and its buffers are compared between ranks."""

    def __init__(self, part: torch.nn.Module) -> None:
        super().__init__(part)
        self._parallel: set[str] = set()
        self._parameters: set[str] = set()
        self._buffers: set[str] = set()
        self._live_keys: dict[str, str] = {}
        self._live_versions: list[str] = []

    def read(self) -> Any:
        live = self.part.state_dict()
        if live.keys() != set(self._live_keys.values()):
            self._learn_names(live)
        return _renamed(live, {key: plain for plain, key in self._live_keys.items()}, self._plain_versions)

    def write(self, state: Any) -> None:
        def live_versions(saved: Mapping[str, Any]) -> dict[str, Any]:
            names = {live: live if live in saved else self._plain(live) for live in self._live_versions}
            return {live: saved[name] for live, name in names.items() if name in saved}

        keys = {key: self._live_keys.get(self.current_key(key), key) for key in state}
        self.part.load_state_dict(_renamed(state, keys, live_versions))

    def is_replicated(self, key: str) -> bool:
        return key in self._parameters

    def is_buffer(self, key: str) -> bool:
        return key in self._buffers

    def is_copied_in(self, key: str) -> bool:
        plain = type(self.part).load_state_dict is torch.nn.Module.load_state_dict
        return plain and key in self._parameters

    def is_outlined(self, tensor: torch.Tensor) -> bool:
        return True

    def current_key(self, key: str) -> str:
        return key if key in self._live_keys else self._plain(key)

    def _learn_names(self, live: Mapping[str, Any]) -> None:
        modules = list(self.part.named_modules(remove_duplicate=False))
        parallel = (DataParallel, DistributedDataParallel)
        self._parallel = {without_wrappers(name) for name, module in modules if isinstance(module, parallel)}
        named = [(f"{name}." if name else "", module) for name, module in modules]
        self._parameters = {self._plain(prefix + name) for prefix, module in named for name in module._parameters}
        self._buffers = {self._plain(prefix + name) for prefix, module in named for name in module._buffers}
        self._live_keys = {self._plain(key): key for key in live}
        self._live_versions = list(getattr(live, "_metadata", ()))

    def _plain_versions(self, live: Mapping[str, Any]) -> dict[str, Any]:
        """Return the layers' versions by plain name. A module comes after its wrapper, so its version wins."""
        return {self._plain(name): version for name, version in live.items()}

    def _plain(self, key: str) -> str:
        """Return a key as the plain model has it. `module` is dropped only where a wrapper has added it."""
        names = without_wrappers(key).split(".")
        return ".".join(
            name for at, name in enumerate(names) if name != "module" or ".".join(names[:at]) not in self._parallel
        )


def _renamed(state: Mapping[str, Any], keys: Mapping[str, str], versions: Callable[[Any], Any]) -> Any:
    """Return a state dict under other keys. `versions` renames the notes that torch keeps of its layers' versions."""
    renamed = OrderedDict((keys[key], value) for key, value in state.items())
    if hasattr(state, "_metadata"):
        vars(renamed)["_metadata"] = versions(state._metadata)
    return renamed
