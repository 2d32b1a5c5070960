"""Adam that touches only the rows of the table that a step has used."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.optim.adam import adam

from trainyard_trainers.movielens.recommender.network import Recommender


class RowAdam:
    """Adam for the layers and for the table's used rows.

    It works like torch's SparseAdam beside torch's Adam, but has weight decay, and takes one fused call.
    """

    def __init__(self, model: Recommender, weight_decay: float) -> None:
        self._weight_decay = weight_decay
        self._weights = [weight.data for weight in (model.table, *model.layers.parameters())]
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]

    def step(self, step: int, rate: float, rows: torch.Tensor, gradients: Sequence[torch.Tensor]) -> None:
        """Update the weights.

        `gradients` are those of the table's `rows`, which may repeat, and then of each layer's weight and bias.
        """
        rows, summed = _add_up(rows, gradients[0])
        whole = self._weights, self._means, self._squares
        weights, means, squares = used = [[table.index_select(0, rows), *others] for table, *others in whole]
        steps_before = list(torch.full((len(weights),), step - 1.0, device=rows.device).unbind())
        adam(
            *(weights, [summed, *gradients[1:]], means, squares, [], steps_before),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for tensors, updated in zip(whole, used, strict=True):
            tensors[0].index_copy_(0, rows, updated[0])

    def state_dict(self) -> dict[str, Any]:
        return {"means": self._means, "squares": self._squares}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for ours, saved in zip([*self._means, *self._squares], [*state["means"], *state["squares"]], strict=True):
            ours.copy_(saved)


def _add_up(rows: torch.Tensor, gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the distinct rows, and the sum of each one's gradients.

    Each worker updates its own copy of the table, so all must add in the same order. The call that guarantees this
    differs between a CPU and a GPU.
    """
    distinct, places = torch.unique(rows, return_inverse=True)
    summed = gradients.new_zeros(len(distinct), gradients.shape[1])
    if rows.is_cuda:
        return distinct, summed.index_put_((places,), gradients, accumulate=True)
    return distinct, summed.index_add_(0, places, gradients)
