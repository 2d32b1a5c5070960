"""Lengths, the places of the tables, dropout and the interaction's gradient."""

import pytest
import torch

from trainyard.api.trainers.ctr import Dcn, Dlrm
from trainyard_trainers.clicks.model.tables import place
from trainyard_trainers.clicks.training.workload import schedule_of
from trainyard_trainers.dcn.dropout import masks
from trainyard_trainers.dlrm.network import _Dots
from trainyard_trainers.loop.command_line import parse
from trainyard_trainers.loop.order import Position


@pytest.mark.parametrize(
    ("model", "given", "steps"),
    [
        (Dlrm, {}, 2020),
        (Dlrm, {"epochs": 1000}, 3000),
        (Dcn, {}, 3),
        (Dcn, {"maxSteps": 50}, 50),
        (Dcn, {"maxSteps": 50, "epochs": 2}, 6),
        (Dcn, {"batchSize": 100}, 11),
    ],
)
def test_the_length_is_in_steps_or_epochs(model, given, steps):
    assert schedule_of(model(data="a", **given), rows=2049, ranks=2).last_step(Position()) == steps


@pytest.mark.parametrize("text", ["4,5", "[4, 5]", "4 5"])
def test_a_list_is_one_flag(text):
    assert parse(Dlrm, ["--data", "a", "--slot-sizes", text]).slot_sizes == [4, 5]


@pytest.mark.parametrize("ranks", [2, 4, 8])
def test_the_default_tables_are_shared_evenly(ranks):
    sizes = torch.tensor(Dlrm(data="a").slot_sizes)
    loads = torch.tensor(place(sizes.tolist(), ranks)).bincount(sizes)
    assert loads.max() < 1.1 * 5_242_880 / ranks


def test_dropout_drops_its_share_and_keeps_the_mean():
    first, second = masks([301, 301], 0.2, 0, range(500), torch.device("cpu"))
    assert float((first == 0).float().mean()) == pytest.approx(0.2, abs=0.01)
    assert float(first.mean()) == pytest.approx(1, abs=0.01)
    assert len(torch.cat([first, second]).unique(dim=0)) == 1000


def test_the_interactions_gradient_is_right():
    assert torch.autograd.gradcheck(_Dots.apply, torch.randn(2, 3, 4, dtype=torch.float64, requires_grad=True))
