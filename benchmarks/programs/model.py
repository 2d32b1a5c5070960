"""The model and the step that all contenders of the snapshots benchmark train. Variables choose its size and kind."""

import os
import time

import torch

LAYERS = int(os.environ.get("LAYERS", 32))  # with Adam's two moments, each is 12.6 MB
WAIT_SECONDS = float(os.environ.get("WAIT_SECONDS", 0.5))
BATCH = int(os.environ.get("BATCH", 4))


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(LAYERS)))


def optimizer_of(model):
    return torch.optim.Adam(model.parameters(), lr=1e-5, fused=True)


def train_step(model, optimizer):
    optimizer.zero_grad()
    time.sleep(WAIT_SECONDS)  # as if waiting for a GPU's forward and backward pass
    model(torch.randn(BATCH, 1024)).square().mean().backward()
    optimizer.step()


def note(step, share=1.0, **more):
    """Print a step's end. `share` is how much of the global batch the step has trained on."""
    fields = " ".join(f"{name}={value}" for name, value in more.items())
    print(f"step={step} at={time.time()} pid={os.getpid()} share={share} {fields}", flush=True)
