"""Warns when the job's ranks each train a model of their own, because they never formed one process group."""

from __future__ import annotations

import functools
import os
import sys
from types import ModuleType
from typing import Any

from trainyard_agent.reporting import warn

MODULE = "torch.autograd"
COPIES_VARIABLE = "TRAINYARD_COPIES"
"""How many times the agents of the job start the program: once for each rank, or for a command once in each pod."""
JUDGED_AT_PASS = 3
"""A program may try a backward pass or two, to size its batches, before it joins its peers."""
OTHER_TRANSPORTS = ("horovod", "mpi4py", "torchft")


def watch(module: ModuleType) -> None:
    """Patch `backward` to check the process group at an early pass, and then to remove the patch."""
    backward, passes = module.backward, 0

    @functools.wraps(backward)
    def counted(*arguments: Any, **options: Any) -> Any:
        nonlocal passes
        passes += 1
        if passes == JUDGED_AT_PASS:
            if module.backward is counted:
                vars(module)["backward"] = backward
            _judge()
        return backward(*arguments, **options)

    if int(os.environ.get(COPIES_VARIABLE, 1)) > 1:
        vars(module)["backward"] = counted


def _judge() -> None:
    distributed, rpc = sys.modules.get("torch.distributed"), sys.modules.get("torch._C._distributed_rpc")
    if any(name in sys.modules for name in OTHER_TRANSPORTS) or (rpc and rpc._is_current_rpc_agent_set()):
        return
    joined = distributed and distributed.is_available() and distributed.is_initialized()
    size, nodes = distributed.get_world_size() if distributed and joined else 1, int(os.environ.get("NNODES", 1))
    within_pod = nodes > 1 and str(size) == os.environ.get("LOCAL_WORLD_SIZE")
    if size < int(os.environ.get(COPIES_VARIABLE, 1)) or within_pod:
        who = "Each rank trains alone" if size == 1 else f"The ranks train in separate groups of {size}"
        message = f"{who}, so the job trains several models instead of one. {_advice(nodes, size)}"
        warn("RanksIndependent", message)
        print(f"warning: {message}", file=sys.stderr, flush=True)


def _advice(nodes: int, size: int) -> str:
    if "lightning" in sys.modules or "pytorch_lightning" in sys.modules:
        devices = os.environ.get("PET_NPROC_PER_NODE", 1)
        return f'Give Lightning Trainer(strategy="ddp", devices={devices}, num_nodes={nodes}).'
    if size > 1 or "LOCAL_RANK" not in os.environ:
        return (
            "Start the program as the job's script, or with torchrun and no flags. accelerate launch needs "
            "--num_machines=$(NNODES), --machine_rank=$(NODE_RANK) and the main process's address."
        )
    if "transformers.trainer" in sys.modules:
        return "On CPUs, give transformers TrainingArguments(use_cpu=True)."
    if "accelerate" in sys.modules:
        return "On CPUs, give accelerate Accelerator(cpu=True)."
    return "Call torch.distributed.init_process_group(), and wrap the model in DistributedDataParallel."
