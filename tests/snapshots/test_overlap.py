"""Which tensors are copied during the next step, and that the optimizer waits for them."""

import pytest
import torch

from trainyard_checkpoint.libraries.detection import adapt
from trainyard_checkpoint.memory.budget import Budget
from trainyard_checkpoint.memory.copying import Overlap
from trainyard_checkpoint.memory.holdings import Holdings
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.state.parts import State


@pytest.mark.parametrize("closure", [False, True], ids=["plain", "with a closure, as under Lightning"])
def test_only_what_a_check_has_shown_to_rest_until_the_optimizers_step_is_copied_late(closure):
    table = torch.nn.Embedding(4, 8, max_norm=0.1)
    model = torch.nn.Sequential(table, torch.nn.Linear(8, 2, bias=False), torch.nn.BatchNorm1d(2, affine=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=1, momentum=0.9, fused=True)
    holdings = Holdings(State(adapt({"model": model, "optimizer": optimizer, "ema": {"x": torch.ones(2)}})), Ranks())
    overlap, late = Overlap(Budget(), (), ()), []

    def gradients():
        model(torch.arange(4)).pow(3).sum().backward()

    try:
        for step in range(3):
            optimizer.step(gradients) if closure else (gradients(), optimizer.step())
            pairs = [(held, torch.empty_like(held.data)) for held in holdings.read()[1]]
            copy = overlap.start(pairs, at_once=False, check=step == 2)
            copy.finish()
            late.append({held.path for held, _ in copy._late})
    finally:
        overlap.close()
    moments = {f"optimizer/state/{number}/momentum_buffer" for number in range(2)}
    assert late == [set(), {"model/1.weight", *moments}, set()]
