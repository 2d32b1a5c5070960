"""movielens at full table size on Ray, beside the same network with dense Adam and in a bare sparse loop."""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

from benchmarks.figures import judge, show
from tests.movielens.drivers import started

USERS, MOVIES, ROWS, BATCH = 330_975, 86_537, 1_000_000, 500
DEFAULT_EPOCHS, MOST_EPOCHS = 15, 4


def run(runs):
    epochs = min(runs, MOST_EPOCHS)
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        tempfile.TemporaryDirectory() as folder,
    ):
        pool.submit(write_ratings, Path(folder)).result()
        dense = pool.submit(plain_speeds, False, 3, epochs).result()
        bare = pool.submit(plain_speeds, True, 300, epochs).result()
        epoch_seconds, preparation, whole = pipeline(folder, epochs + 1)
        bare += pool.submit(plain_speeds, True, 300, epochs).result()
    # A default run prepares once for all its epochs.
    speeds = [ROWS / (seconds + preparation / DEFAULT_EPOCHS) for seconds in epoch_seconds]
    ours = show("Ray pipeline, one worker on one thread", speeds, "samples/s")
    judge("pipeline / dense Adam", ours / show("plain PyTorch, dense Adam", dense, "samples/s"), at_least=20)
    judge("pipeline / bare loop", ours / show("bare loop in memory, SparseAdam", bare, "samples/s"), at_least=0.7)
    show("preparation", [preparation], "s")
    show("start and exit, which are not counted", [whole - preparation - sum(epoch_seconds) * (1 + 1 / epochs)], "s")


def write_ratings(folder):
    """Every id occurs, so the tables have their full size."""
    import numpy as np

    from tests.movielens.files import write_csv
    from trainyard_trainers.movielens.ratings.rows import Ratings

    generator = np.random.default_rng(0)
    for name, rows in [("train", ROWS), ("eval", ROWS // 9)]:
        users, movies = (generator.permutation(rows) % count for count in (USERS, MOVIES))
        write_csv(folder / name / "ratings.csv", Ratings(users, movies, generator.integers(1, 11, rows) / 2))


def pipeline(folder, epochs):
    """By the clock, from one epoch's end to the next: with fetching, shuffling, validation and model files."""
    began, ends, log = time.perf_counter(), [], ""
    with started("movielens", {"data": folder, "output": folder, "epochs": epochs, "workers": 1}) as driver:
        for line in driver.stdout:
            log += line
            if re.search(r"epoch \d+:", line):
                ends.append(time.perf_counter())
        assert driver.wait() == 0, log
    preparation = re.search(rf"{USERS:,} users and {MOVIES:,} movies, in ([\d.]+) s", log)[1]
    return [later - earlier for earlier, later in pairwise(ends)], float(preparation), time.perf_counter() - began


def plain_speeds(sparse, steps, turns):
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    tables = nn.ModuleList(nn.Embedding(count, 64, sparse=sparse) for count in (USERS, MOVIES))
    layers = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 1))
    of_tables = torch.optim.SparseAdam if sparse else torch.optim.Adam
    optimizers = of_tables(list(tables.parameters())), torch.optim.Adam(layers.parameters(), weight_decay=1e-4)
    speeds = []
    for _ in range(turns + 1):
        users, movies, ratings = (torch.randint(count, (steps, BATCH)) for count in (USERS, MOVIES, 5))
        began = time.perf_counter()
        for user, movie, rating in zip(users, movies, ratings.float(), strict=True):
            predicted = layers(torch.cat([tables[0](user), tables[1](movie)], 1)).squeeze(1)
            nn.functional.mse_loss(predicted, rating).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
        speeds.append(steps * BATCH / (time.perf_counter() - began))
    return speeds[1:]
