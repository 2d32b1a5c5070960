"""With 403 MB of state on two pods: what snapshots cost with no fault, in time and in memory."""

import time
from itertools import pairwise
from statistics import mean, median

from benchmarks.contenders import Trainyard
from benchmarks.figures import judge, show
from tests.e2e.cluster import Cluster

BLOCK, SETTLING_STEPS = 10, 2
"""Blocks with and without snapshots take turns. A block's last snapshot costs time in the next one's first steps."""
KINDS = {
    "steps that wait": {},
    "CPU-bound steps": {"WAIT_SECONDS": 0, "BATCH": 64},
    "a sharded model": {"SHARDED": 1},
}
LAYER_BYTES = 3 * 4 * (1024 + 1) * 1024


def run(runs):
    with Cluster.connect() as cluster:
        for kind, variables in KINDS.items():
            with cluster.namespace() as namespace:
                overhead(kind, Trainyard(cluster, namespace, variables | {"ALTERNATE": BLOCK}), runs)
        for layers in (32, 160):
            without, used = (memory(cluster, layers, wanted) for wanted in (False, True))
            added = show(f"memory added to {layers * LAYER_BYTES / 1e6:,.0f} MB", [(used - without) / 1e6], "MB")
            judge("added / twice the state", added * 1e6 / (2 * layers * LAYER_BYTES), at_most=1.05)


def overhead(kind, job, pairs):
    """Compare each block that has snapshots with the steps before and after it. The first blocks are the start's."""
    time.sleep(pairs * BLOCK)  # the measurement itself
    steps = job.await_steps(lambda step: step["step"] > (2 * pairs + 6) * BLOCK)
    seconds = {int(after["step"]): after["at"] - before["at"] for before, after in pairwise(steps)}
    shares, firsts = [], range(4 * BLOCK + 1, (2 * pairs + 4) * BLOCK, 2 * BLOCK)
    for first in firsts:
        end = first + BLOCK + SETTLING_STEPS
        plain = mean(seconds[n] for n in (*range(end - 2 * BLOCK, first), *range(end, first + 2 * BLOCK)))
        shares.append(100 * BLOCK * plain / (sum(seconds[n] for n in range(first, end)) - SETTLING_STEPS * plain))
    show(f"{kind}: a step", [median(seconds.values())], "s")
    show("throughput with snapshots, by block", shares, "%")
    judge("their mean, in % of that without", mean(shares), at_least=98)
    taken = steps[firsts[-1] + 2 * BLOCK - 2]["taken"] - steps[firsts[0] - 2]["taken"]
    show("steps from one snapshot to the next", [pairs * BLOCK / max(1, taken)], "steps")


def memory(cluster, layers, wanted):
    """Return the bytes that a pod uses once both slots are filled. It has no warm parent."""
    with cluster.namespace() as namespace:
        job = Trainyard(cluster, namespace, {"LAYERS": layers}, memory=wanted, restart={"preload": []})
        steps = job.await_steps(lambda step: step["step"] >= 8 and (step["taken"] >= 3 or not wanted))
        return min(step["used"] for step in steps[-2:])
