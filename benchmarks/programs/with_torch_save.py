"""A script for bare pods. Rank 0 saves to S3 at Young's interval, the best for the time that a save takes."""

import contextlib
import datetime
import math
import os
import time

import boto3
import model as workload
import torch
import torch.distributed as dist

FAULT_SECONDS, FILE = 60, "/tmp/checkpoint.pt"

# Under an elastic torchrun, only this timeout tells of a dead node. It must outlast rank 0's save.
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=int(os.environ.get("GLOO_SECONDS", 1800))))
s3, key = boto3.client("s3"), os.environ["KEY"]
model = torch.nn.parallel.DistributedDataParallel(workload.network())
optimizer, start, interval = workload.optimizer_of(model), 0, 0.0
with contextlib.suppress(s3.exceptions.ClientError):
    s3.download_file("runs", key, FILE)
    saved = torch.load(FILE, mmap=True)
    model.load_state_dict(saved["model"]), optimizer.load_state_dict(saved["optimizer"])
    start, interval = saved["step"], saved["interval"]
    os.unlink(FILE)
saved_at = time.monotonic()
for step in range(start + 1, 10**9):
    workload.train_step(model, optimizer)
    workload.note(step)
    if dist.get_rank() == 0 and (began := time.monotonic()) > saved_at + interval:
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step, "interval": interval}
        torch.save(state, FILE)
        s3.upload_file(FILE, "runs", key)
        saved_at = time.monotonic()
        interval = math.sqrt(2 * (saved_at - began) * FAULT_SECONDS)
