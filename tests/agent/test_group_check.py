"""Ranks that train alone, with a stand-in for the little that is asked of torch."""

import sys
from types import ModuleType, SimpleNamespace

import pytest

from trainyard_agent.in_rank import group_check

FRAMEWORKS = ("lightning", "pytorch_lightning", "transformers.trainer", "accelerate", "torch._C._distributed_rpc")


@pytest.mark.parametrize(
    ("copies", "local", "group", "imported", "advice"),
    [
        (1, 1, None, "", None),
        (4, 2, 4, "lightning", None),
        (2, 8, 16, "", None),
        (4, 2, None, "horovod", None),
        (4, 2, None, "", "init_process_group()"),
        (4, 2, 1, "lightning", 'Trainer(strategy="ddp", devices=2, num_nodes=2)'),
        (4, 2, None, "transformers.trainer", "use_cpu=True"),
        (2, 8, 8, "accelerate", "--num_machines=$(NNODES)"),
    ],
)
def test_it_is_told_at_an_early_backward_pass(own_status, monkeypatch, copies, local, group, imported, advice):
    variables = {"NNODES": min(2, copies), "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": local, "PET_NPROC_PER_NODE": local}
    for name, value in {**variables, group_check.COPIES_VARIABLE: copies}.items():
        monkeypatch.setenv(name, str(value))
    for name in FRAMEWORKS:
        monkeypatch.delitem(sys.modules, name, raising=False)
    distributed = SimpleNamespace(is_available=lambda: True, is_initialized=lambda: group, get_world_size=lambda: group)
    monkeypatch.setitem(sys.modules, "torch.distributed", distributed)
    monkeypatch.setitem(sys.modules, imported, ModuleType(imported))
    autograd = ModuleType("autograd")
    autograd.backward = abs
    group_check.watch(autograd)
    assert [autograd.backward(-1) for _ in range(group_check.JUDGED_AT_PASS)] == [1] * group_check.JUDGED_AT_PASS
    assert autograd.backward is abs
    assert advice in own_status()["warnings"]["RanksIndependent"] if advice else own_status() is None
