"""DLRM at full table size from Parquet on S3, beside a plain PyTorch loop and the dense network alone."""

import contextlib
import io
import multiprocessing
import os
import resource
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from benchmarks.figures import judge, show
from tests.e2e.cluster import Cluster
from tests.storage.minio_server import free_port

BATCH, STEPS = 1024, 6


def run(runs):
    with Cluster.connect() as cluster:
        environment = cluster.s3_variables | {"AWS_EC2_METADATA_DISABLED": "true", "OMP_NUM_THREADS": "1"}
    folder = f"s3://datasets/benchmark-dlrm-{uuid.uuid4().hex[:8]}"
    meeting = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    with (
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
        tempfile.TemporaryDirectory() as output,
    ):
        try:
            ours, plain, dense = pool.submit(speeds, environment, folder, output, runs).result()
            ranks = [pool.submit(peak, environment | meeting | {"RANK": rank}, folder, output) for rank in "01"]
            peaks = [rank.result() for rank in ranks]
        finally:
            pool.submit(remove, environment, folder).result()
    show("Trainyard, one rank on one thread", ours, "samples/s")
    show("plain PyTorch with sparse embeddings", plain, "samples/s")
    show("the dense network alone", dense, "samples/s")
    judge("Trainyard / plain", median(a / b for a, b in zip(ours, plain, strict=True)), at_least=1)
    judge("Trainyard / dense alone", median(a / b for a, b in zip(ours, dense, strict=True)), at_least=0.85)
    show("peak memory of each of two ranks, with a save", peaks, "GB")


def speeds(environment, folder, output, turns):
    """The trainer's own loop and its own figure. The other two take their turns in place of its evaluations."""
    os.environ.update(environment)
    from benchmarks import dlrm_baselines
    from trainyard.api.trainers.ctr import Dlrm
    from trainyard_trainers.clicks.generate import generate
    from trainyard_trainers.clicks.training.workload import Clicks
    from trainyard_trainers.dlrm.network import DlrmNetwork
    from trainyard_trainers.loop.group import join
    from trainyard_trainers.loop.training import train

    steps = (turns + 1) * STEPS  # the first turn warms up
    generate(folder, rows=steps * BATCH, eval_rows=BATCH, rows_per_file=32 * BATCH)
    parameters = Dlrm(**locations(folder, output), max_steps=steps, eval_every=STEPS)
    batches = dlrm_baselines.in_memory(parameters, BATCH)
    baselines = dlrm_baselines.plain(parameters), dlrm_baselines.dense_alone(parameters, BATCH)
    ours, others = [], ([], [])

    class Measured(Clicks):
        def record(self, step, metrics):
            if "samplesPerSecond" in metrics and step % STEPS == 0:
                ours.append(metrics["samplesPerSecond"])

        def evaluate(self):
            turn = batches[len(others[0]) * STEPS :][:STEPS]
            for step, found in zip(baselines, others, strict=True):
                began = time.perf_counter()
                for batch in turn:
                    step(*batch)
                found.append(STEPS * BATCH / (time.perf_counter() - began))
            return {"evalLoss": 0}

        def save(self, epoch, step):
            return self._output

    group = join()
    workload = Measured(DlrmNetwork, parameters, group)
    with contextlib.redirect_stdout(io.StringIO()):
        train(workload, workload.schedule, group, reduce_every=STEPS)
    return [found[1:] for found in (ours, *others)]


def peak(environment, folder, output):
    os.environ.update(environment)
    from trainyard.api.trainers.ctr import Dlrm
    from trainyard_trainers.clicks.training.workload import train_ctr
    from trainyard_trainers.dlrm.network import DlrmNetwork
    from trainyard_trainers.loop.group import join

    with contextlib.redirect_stdout(io.StringIO()):
        train_ctr(DlrmNetwork, Dlrm(**locations(folder, output), max_steps=STEPS), join())
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def locations(folder, output):
    return {"data": f"{folder}/train", "eval_data": f"{folder}/val", "output": output}


def remove(environment, folder):
    os.environ.update(environment)
    from trainyard_checkpoint.storage import locate

    for split in ("train", "val"):
        (locate(folder) / split).delete_folder()
