"""The objects that a program wants saved."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, Union

import torch
from torch.nn.parallel import DistributedDataParallel

from trainyard_agent import JobError
from trainyard_checkpoint import errors, shards, tree


class Stateful(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


Part = Union[Stateful, "dict[str, Any]"]


class State:
    def __init__(self, parts: Mapping[str, Part]) -> None:
        self._parts = {name: _unwrapped(part) for name, part in parts.items()}
        for name, part in self._parts.items():
            if not isinstance(name, str) or not name or "/" in name:
                raise JobError(errors.INVALID_STATE, f"{name!r} cannot name a part of the state. Use a word")
            if not (isinstance(part, dict) or (hasattr(part, "state_dict") and hasattr(part, "load_state_dict"))):
                message = f"{name} is a {type(part).__name__}, with no state_dict and load_state_dict. Put it in a dict"
                raise JobError(errors.INVALID_STATE, message)

    def capture(self) -> tuple[Any, dict[str, torch.Tensor]]:
        """The state's tree, and its live tensors by path."""
        tensors: dict[str, torch.Tensor] = {}
        pairs = [
            [name, tree.encode(part if isinstance(part, dict) else part.state_dict(), name, tensors)]
            for name, part in self._parts.items()
        ]
        return {"dict": pairs}, tensors

    def outline(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, str]:
        """What makes this the model that it is: its parts, the kinds of its optimizers, and its weights' shapes."""
        outline = {
            name: type(part).__name__ if isinstance(part, torch.optim.Optimizer) else "present"
            for name, part in self._parts.items()
        }
        for path, tensor in tensors.items():
            part = self._parts[path.partition("/")[0]]
            grows = isinstance(part, torch.optim.Optimizer)  # its state appears with the first step
            if isinstance(part, torch.nn.Module) or (shards.is_sharded(tensor) and not grows):
                outline[path] = str(list(tensor.size()))
        return outline

    def parameter_of(self, path: str) -> torch.Tensor | None:
        """The parameter that an optimizer keeps this tensor for, which says how the tensor is to be sharded."""
        name, section, index, *_ = [*path.split("/"), "", ""]
        part = self._parts.get(name)
        if not (isinstance(part, torch.optim.Optimizer) and section == "state" and index.isdecimal()):
            return None
        parameters = [parameter for group in part.param_groups for parameter in group["params"]]
        return parameters[int(index)] if int(index) < len(parameters) else None

    def load(self, saved: Any, tensors: Mapping[str, torch.Tensor], folder: object) -> None:
        with errors.parsing(folder, "its state tree is malformed"):
            values = {name: tree.decode(node, tensors) for name, node in saved["dict"]}
        if values.keys() != self._parts.keys():
            raise errors.damaged(folder, "its state tree has other parts than its outline")
        for name, value in values.items():
            part = self._parts[name]
            try:
                (part.update if isinstance(part, dict) else part.load_state_dict)(value)
            except (LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
                message = f"{name} does not accept what {folder} holds for it ({str(error)[:500]})"
                raise JobError(errors.MISMATCH, f"{message}. Use another checkpoint.uri") from error


def _unwrapped(part: Any) -> Any:
    """A model has the same keys whether or not it is compiled or inside DistributedDataParallel."""
    if isinstance(part, DistributedDataParallel):
        return _unwrapped(part.module)
    return _unwrapped(part._orig_mod) if isinstance(part, torch.nn.Module) and hasattr(part, "_orig_mod") else part
