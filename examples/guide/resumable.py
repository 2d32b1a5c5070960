"""The model of train.py, in a script that resumes after a fault and trains on the same samples at any size."""

import time

import torch
import torch.distributed as dist

from trainyard_agent import report
from trainyard_checkpoint import Batches, Checkpointer

STEPS = 500

dist.init_process_group("gloo")
torch.manual_seed(0)
inputs = torch.randn(1000, 8)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.005)
batches = Batches(len(inputs), global_batch=32, micro_batch=32)
checkpoints = Checkpointer({"model": model, "optimizer": optimizer, "batches": batches})
checkpoints.restore()
for step in batches.steps(max_steps=STEPS):
    for part in step.micro_batches:
        rows = inputs[part.rows]
        loss = (model(rows) - rows.sum(1, keepdim=True)).square().mean()
        (loss * part.weight).backward()
    optimizer.step()
    optimizer.zero_grad()
    report(step=step.number, total_steps=STEPS, loss=loss)
    checkpoints.step(step.number)
    time.sleep(0.1)  # so that there is time to watch
checkpoints.save(STEPS)
checkpoints.close()
dist.destroy_process_group()
