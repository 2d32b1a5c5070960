"""An ordinary PyTorch script, which knows nothing of Trainyard. It also runs under torchrun."""

import argparse
import os

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--break-at", type=int, help="the step at which rank 0 calls breakpoint()")
args = parser.parse_args()

dist.init_process_group("gloo")
leads = dist.get_rank() == 0
torch.manual_seed(dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=args.lr)
for step in range(1, args.steps + 1):
    inputs = torch.randn(32, 8)
    loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
    if leads and step == args.break_at:
        breakpoint()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if leads and step % 10 == 0:
        print(f"step {step} loss {loss.item():.4g}")
if leads:
    os.makedirs("out", exist_ok=True)
    torch.save(model.module.state_dict(), "out/model.pt")
dist.barrier()
dist.destroy_process_group()
