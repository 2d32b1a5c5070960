"""Optimizers, whose state is stored by the number of its parameter, whichever rank holds it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import torch

from trainyard_checkpoint.state.adapters import Adapter


class OptimizerAdapter(Adapter):
    """Adapts a torch optimizer. Its unsharded state counts as replicated."""

    replicated = True

    def __init__(self, part: torch.optim.Optimizer) -> None:
        super().__init__(part)
        self.kind = type(part).__name__

    def write(self, state: Any) -> None:
        if is_by_name(state) and not is_by_name(self.read()):  # torch would pair them by their order, which differs
            raise ValueError("its state was saved by the parameters' names, as under FullyShardedDataParallel")
        self.part.load_state_dict(state)

    def stepping(self) -> Any:
        """Return the optimizer that holds this rank's state."""
        return self.part

    def is_outlined(self, tensor: torch.Tensor) -> bool:
        """Return False, since an optimizer has no tensors before its first step."""
        return False

    def layouts(self, keys: Iterable[str]) -> Mapping[str, torch.Tensor]:
        parameters = self._parameters_by_label()
        return {key: parameters[label] for key in keys if (label := parameter_label(key)) in parameters}

    def _parameters_by_label(self) -> Mapping[str, torch.Tensor]:
        return {str(number): parameter for number, parameter in enumerate(parameters_of(self.part))}


def parameters_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def is_by_name(state: Mapping[str, Any]) -> bool:
    """Whether an optimizer's state dict names its parameters, in place of numbering them."""
    return any(isinstance(label, str) for group in state.get("param_groups", ()) for label in group.get("params", ()))


def parameter_label(key: str) -> str:
    """Return the number or name of the parameter that a key such as state/3/exp_avg belongs to, or else ""."""
    section, label, *_ = [*key.split("/"), ""]
    return label if section == "state" else ""
