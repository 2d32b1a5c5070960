"""How many training workers there are, and whether the cluster has room for them."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

import ray

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS

WORKERS_VARIABLE = "TRAINYARD_RAY_WORKERS"
WORKER_CPUS = 0.001
"""A worker reserves this much: enough to keep it off a head with no CPUs, and little enough to fit any pod."""
POLL_SECONDS = 0.25


class Capacity(NamedTuple):
    nodes: int
    """The number of live nodes that have a CPU."""
    cpus: int
    gpus: int

    @classmethod
    def measure(cls) -> "Capacity":
        alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        nodes = [resources for resources in alive if resources.get("CPU", 0) >= 1]
        return cls(len(nodes), *(sum(int(node.get(name, 0)) for node in nodes) for name in ("CPU", "GPU")))


class WorkerGroup(NamedTuple):
    workers: int
    on_gpus: bool

    @classmethod
    def chosen(cls, workers: int | None, capacity: Capacity) -> "WorkerGroup":
        if workers is None and (text := os.environ.get(WORKERS_VARIABLE)):
            if not text.isdecimal() or not int(text):
                raise JobError(INVALID_PARAMETERS, f"{WORKERS_VARIABLE} is {text!r}. Use a number from 1")
            workers = int(text)
        return cls(workers or capacity.gpus or 1, capacity.gpus > 0)

    def shortfall(self, capacity: Capacity) -> str | None:
        has = f"but the cluster's {capacity.nodes} working node(s) have"
        if not capacity.cpus:
            return f"Ray Data needs 1 CPU, {has} 0. Give the workers CPUs"
        if self.on_gpus and self.workers > capacity.gpus:
            need = f"{self.workers} workers x 1 GPU = {self.workers} GPUs"
            return f"{need}, {has} {capacity.gpus}. Lower workers or processesPerNode, or add GPUs"
        return None


def await_capacity(enough: Callable[[Capacity], bool], seconds: float) -> Capacity:
    """Return the cluster's capacity as soon as `enough` accepts it, or when the time is up."""
    deadline = time.monotonic() + seconds
    while not enough(capacity := Capacity.measure()) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return capacity
