"""An ordinary script with a Checkpointer. With ALTERNATE, it takes snapshots only in every other block of steps."""

import os
from pathlib import Path

import model as workload
import torch
import torch.distributed as dist

from trainyard_agent import memory_room, report
from trainyard_checkpoint import Checkpointer
from trainyard_checkpoint.memory import budget

BLOCK = int(os.environ.get("ALTERNATE", 0))
ALLOWS, SHARE = budget.Budget.allows, budget.SHARE


def used_bytes():
    folder, _, counters = next(group for group in memory_room.CGROUPS if Path(group[0], group[1]).exists())
    return sum(memory_room._table(f"{folder}/memory.stat")[name] for name in counters)


dist.init_process_group("gloo")
model = workload.network()
if os.environ.get("SHARDED"):
    from torch.distributed.fsdp import fully_shard

    for part in (*model[::4], model):
        fully_shard(part)
else:
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = workload.optimizer_of(model)
checkpoints = Checkpointer({"model": model, "optimizer": optimizer})
for step in range(checkpoints.restore() + 1, 10**9):
    workload.train_step(model, optimizer)
    snapshots = checkpoints._claim.snapshots
    workload.note(step, taken=snapshots._identity.serial if snapshots else 0, used=used_bytes())
    report(step=step)
    if BLOCK and step % BLOCK == 0:  # a block without snapshots must earn no credit
        snapshots._budget.charge(0)
        budget.Budget.allows, budget.SHARE = (lambda *_: False, 0) if step // BLOCK % 2 else (ALLOWS, SHARE)
    checkpoints.step(step)
