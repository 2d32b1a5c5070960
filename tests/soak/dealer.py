"""An elastic job's script, which notes for each row how often it was trained on, and in which step.

usage: dealer.py STEPS
"""

import os
import sys
import time

import torch
import torch.distributed as dist

from trainyard_agent import report
from trainyard_checkpoint import Batches, Checkpointer

GLOBAL_BATCH = 7
"""No size but 1 divides this, so the ranks' shares differ."""

steps, attempt = int(sys.argv[1]), int(os.environ["TRAINYARD_ATTEMPT"])
dist.init_process_group("gloo")
rank = dist.get_rank()
attempts = [torch.zeros(1, dtype=torch.int64) for _ in range(dist.get_world_size())]
dist.all_gather(attempts, torch.tensor([attempt]))
print(f"witness: attempt {attempt} rank {rank} joined", *map(int, attempts), flush=True)

rows = steps * GLOBAL_BATCH
batches = Batches(rows, global_batch=GLOBAL_BATCH, micro_batch=2)
samples = {name: torch.zeros(rows, dtype=torch.uint8) for name in ("taken", "step")}
checkpoints = Checkpointer({"batches": batches, "dealt": samples})
checkpoints.restore()
for step in batches.steps(epochs=1):
    taken = torch.zeros(rows, dtype=torch.uint8)
    for part in step.micro_batches:
        taken[part.rows] += 1
    dist.all_reduce(taken)
    samples["taken"] += taken
    samples["step"] += taken * step.number
    print(f"witness: attempt {attempt} rank {rank} step {step.number}", flush=True)
    report(step=step.number, total_steps=steps)
    checkpoints.step(step.number)
    time.sleep(float(os.environ.get("STEP_SECONDS", "0.1")))  # as if waiting for a GPU
checkpoints.save(steps)
checkpoints.close()
print(f"witness: attempt {attempt} rank {rank} finished", flush=True)
dist.destroy_process_group()
