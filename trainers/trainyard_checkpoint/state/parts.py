"""The objects that a program wants saved."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol, Union

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.state import shards, tree
from trainyard_checkpoint.state.adapters import Adapter


class Stateful(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


Part = Union[Stateful, "dict[str, Any]", argparse.Namespace, torch.Generator]


class Capture(NamedTuple):
    """One rank's state at one moment."""

    nodes: dict[str, Any]
    """Each part's tree, by the part's name."""
    tensors: dict[str, torch.Tensor]
    """The live tensors, by path."""
    outline: dict[str, str]
    """What identifies the model: its parts, the kinds of its optimizers, and its weights' shapes."""
    shared: set[str]
    """The paths of the tensors that belong to all ranks: those that are sharded, or that count as replicated."""
    buffers: set[str]


class State:
    """All the parts that a program has named, each behind its adapter."""

    def __init__(self, adapters: Mapping[str, Adapter]) -> None:
        self.adapters = adapters

    def capture(self, preview: bool = False) -> Capture:
        """Split the state into JSON trees and live tensors. A `preview` is only compared with a checkpoint."""
        found = Capture({}, {}, {}, set(), set())
        for name, adapter in self.adapters.items():
            tensors: dict[str, torch.Tensor] = {}
            found.nodes[name] = tree.encode(adapter.preview() if preview else adapter.read(), name, tensors)
            found.tensors.update(tensors)
            found.outline[name] = adapter.kind
            for path, tensor in tensors.items():
                key = path.partition("/")[2]
                if adapter.is_outlined(tensor):
                    found.outline[path] = str(list(tensor.size()))
                if adapter.is_replicated(key) or shards.is_sharded(tensor):
                    found.shared.add(path)
                elif adapter.is_buffer(key):
                    found.buffers.add(path)
        return found

    def current_path(self, path: str) -> str:
        """Return the path that a saved tensor has in today's state."""
        name, slash, key = path.partition("/")
        return f"{name}/{self.adapters[name].current_key(key)}" if slash and name in self.adapters else path

    def is_copied_in(self, path: str) -> bool:
        """Whether loading copies this tensor into a live one, and keeps no reference to it."""
        name, _, key = path.partition("/")
        return name in self.adapters and self.adapters[name].is_copied_in(key)

    def needed(self, name: str, paths: Iterable[str]) -> dict[str, torch.Tensor | None]:
        """Return the saved paths of a part that this rank reads, each with the parameter whose sharding it follows."""
        adapter, by_key = self.adapters[name], {path.partition("/")[2]: path for path in paths}
        keys = list(adapter.needed(by_key))
        layouts = adapter.layouts(keys)
        return {by_key[key]: layouts.get(key) for key in keys}

    def load(self, nodes: Mapping[str, Any], tensors: Mapping[str, torch.Tensor], folder: object) -> None:
        """Decode each part's tree with these tensors, and load the result into the part."""
        with errors.parsing(folder, errors.BAD_TREE):
            values = {name: tree.decode(nodes[name], tensors) for name in self.adapters}
        for name, value in values.items():
            try:
                self.adapters[name].write(value)
            except (LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
                message = f"{name} does not accept what {folder} holds for it ({str(error)[:500]})"
                raise JobError(errors.MISMATCH, f"{message}. Use another checkpoint.uri") from error
