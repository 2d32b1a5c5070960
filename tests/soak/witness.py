"""A job's script that leaves evidence: who trained with whom, who finished, and each sample that it took.

usage: witness.py STEPS [STEP AT WHICH RANK 1 RAISES]
"""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist

from trainyard_agent import report
from trainyard_checkpoint import Checkpointer

signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # as Lightning and transformers do
steps, doom = int(sys.argv[1]), [int(word) for word in sys.argv[2:]]
attempt = int(os.environ["TRAINYARD_ATTEMPT"])
dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()
attempts = [torch.zeros(1, dtype=torch.int64) for _ in range(ranks)]
dist.all_gather(attempts, torch.tensor([attempt]))
print(f"witness: attempt {attempt} rank {rank} joined", *map(int, attempts), flush=True)
print("a careless program prints", os.environ["AWS_SECRET_ACCESS_KEY"], flush=True)

torch.manual_seed(0)
model = torch.nn.Linear(8, 1, bias=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
samples = {"taken": torch.zeros(steps * ranks, dtype=torch.uint8), "next": 0}
torch.manual_seed(rank)
checkpoints = Checkpointer({"model": model, "optimizer": optimizer, "samples": samples})
step = checkpoints.restore()
try:
    while step < steps:
        optimizer.zero_grad()
        (model(torch.randn(4, 8)) - torch.randn(4, 1)).square().mean().backward()
        dist.all_reduce(model.weight.grad)
        optimizer.step()
        samples["taken"][samples["next"] : samples["next"] + ranks] += 1
        samples["next"] += ranks
        step += 1
        print(f"witness: attempt {attempt} rank {rank} step {step}", flush=True)
        report(step=step, total_steps=steps)
        if [step] == doom and rank == 1:
            raise ValueError("the witness is doomed")
        checkpoints.step(step)
        time.sleep(float(os.environ.get("STEP_SECONDS", "0.1")))  # as if waiting for a GPU
    checkpoints.save(step)
    checkpoints.close()
except SystemExit:
    os._exit(0)
print(f"witness: attempt {attempt} rank {rank} finished", flush=True)
dist.destroy_process_group()
