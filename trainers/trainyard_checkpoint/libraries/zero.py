"""torch's ZeroRedundancyOptimizer, which gives each rank the state of some of the parameters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.state.optimizers import OptimizerAdapter, parameter_label, parameters_of


class ZeroAdapter(OptimizerAdapter):
    """Adapts a ZeroRedundancyOptimizer. Each rank saves and loads the state of its own parameters, at any size."""

    def __init__(self, part: Any) -> None:
        super().__init__(part)
        if part._overlap_with_ddp:
            message = "a ZeroRedundancyOptimizer with overlap_with_ddp cannot load a state before it has stepped"
            raise JobError(errors.INVALID_STATE, f"{message}. Turn that option off")

    def read(self) -> Any:
        """Return this rank's share of what state_dict() would give after consolidate_state_dict()."""
        numbers, local = self._numbers(), self.part.optim.state_dict()["state"]
        groups = torch.optim.Optimizer.state_dict(self.part)["param_groups"]
        return {"state": {numbers[index]: state for index, state in local.items()}, "param_groups": groups}

    def write(self, state: Any) -> None:
        saved, groups = state["state"], state["param_groups"]
        if [len(group["params"]) for group in groups] != [len(group["params"]) for group in self.part.param_groups]:
            raise ValueError("its parameter groups have other sizes")
        local = self.part.optim.state_dict()
        local["state"] = {index: saved[number] for index, number in enumerate(self._numbers()) if number in saved}
        for saved_group, whole_group, local_group in zip(groups, self.part.param_groups, local["param_groups"]):
            settings = {name: value for name, value in saved_group.items() if name != "params"}
            whole_group.update(settings)
            local_group.update(settings)
        self.part.optim.load_state_dict(local)

    def stepping(self) -> Any:
        return self.part.optim

    def needed(self, keys: Iterable[str]) -> Iterable[str]:
        ours = {"", *map(str, self._numbers())}
        return [key for key in keys if parameter_label(key) in ours]

    def _numbers(self) -> list[int]:
        """Return the number, among all parameters, of each one that this rank steps."""
        numbers = {id(parameter): number for number, parameter in enumerate(parameters_of(self.part))}
        return [numbers[id(parameter)] for parameter in parameters_of(self.part.optim)]
