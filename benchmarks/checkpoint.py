"""How long training stops for a checkpoint: of 400 MB, beside writing it to S3; and of many small tensors."""

import multiprocessing
import os
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor

from benchmarks.figures import judge, show
from tests.e2e.cluster import Cluster

LAYERS, WIDTH = 32, 1024  # with Adam's two moments, 403 MB
FEW, MANY = 1_000, 10_000


def run(runs):
    with Cluster.connect() as cluster:
        environment = cluster.s3_variables | {"AWS_EC2_METADATA_DISABLED": "true", "OMP_NUM_THREADS": "1"}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as rank:
        stops, writes = zip(*rank.submit(measure, environment, runs + 1).result(), strict=True)
        few, many = (rank.submit(measure_small, count, runs + 1).result()[1:] for count in (FEW, MANY))
    show("the first stop, which allocates the buffer", stops[:1], "s")
    judge("stop / write", show("training stops", stops[1:], "s") / show("writing", writes[1:], "s"), at_most=0.2)
    ratio = show(f"stop for {MANY:,} small tensors", many, "s") / show(f"stop for {FEW:,} small tensors", few, "s")
    judge(f"stop for {MANY:,} / for {FEW:,}", ratio, at_most=12)


def measure_small(count, saves):
    """Return how long step() takes for each save of a model with this many tiny tensors."""
    import torch

    from trainyard_checkpoint import Checkpointer, Settings

    model = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(count // 2)))
    stops = []
    with tempfile.TemporaryDirectory() as folder:
        checkpoints = Checkpointer({"model": model}, settings=Settings(folder, every_steps=1, keep=1))
        checkpoints.restore()
        for step in range(1, saves + 1):
            began = time.perf_counter()
            checkpoints.step(step)
            stops.append(time.perf_counter() - began)
            checkpoints.wait()
        checkpoints.close()
    return stops


def measure(environment, saves):
    """Return, for each save, how long step() takes, and how much longer the write, commit and pruning take."""
    os.environ.update(environment)
    import torch

    from trainyard_checkpoint import Checkpointer, Settings
    from trainyard_checkpoint.storage import locate

    model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    optimizer = torch.optim.Adam(model.parameters())
    location = locate(f"s3://runs/benchmark-{uuid.uuid4().hex[:8]}")
    settings = Settings(location.uri, every_steps=1, keep=1)
    checkpoints = Checkpointer({"model": model, "optimizer": optimizer}, settings=settings, require_finite=True)
    times = []
    try:
        checkpoints.restore()
        for step in range(1, saves + 1):
            for parameter in model.parameters():
                parameter.grad = torch.ones_like(parameter)
            optimizer.step()
            began = time.perf_counter()
            checkpoints.step(step)
            copied = time.perf_counter()
            checkpoints.wait()
            times.append((copied - began, time.perf_counter() - copied))
        checkpoints.close()
    finally:
        folder = location / "checkpoints"
        for name in folder.names():
            (folder / name).delete_folder()
        folder.delete_folder()
    return times
