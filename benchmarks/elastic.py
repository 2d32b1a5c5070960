"""With 403 MB of state: what a resize, an eviction and a dead node cost, beside torchrun's own elastic mode."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks import contenders, groups
from benchmarks.figures import judge, show
from benchmarks.goodput import done_again, reached, until_past
from tests.e2e import faults
from tests.e2e.cluster import Cluster

CALM_STEPS = 20
"""Each contender takes so many steps before the next thing is done to it."""
SHRINK, GROW, EVICTION, POWER_OFF = "shrinking by plan", "growing", "an eviction", "a power-off"
VARIABLES = {"GLOO_SECONDS": "10", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}  # with a shared store, no node can rejoin
RENDEZVOUS = "last_call_timeout=1,keep_alive_interval=1,keep_alive_max_attempt=3"


def run(runs):
    with Cluster.connect() as cluster:
        doomed = faults.node_without_operator(cluster)
        [safe] = set(faults.NODES) - {doomed}
        results = {}
        for name, measure in (("Trainyard", elastic), ("with a spare", spared), ("torchrun", torchrun)):
            print(f" {name}")
            with cluster.namespace() as namespace:
                results[name] = measure(cluster, namespace, safe, doomed)
    ours, spare, theirs = results.values()
    for event in (SHRINK, GROW, EVICTION):
        judge(f"steps lost: {event}", ours[event].lost, at_most=0)
        judge(f"pause / torchrun's: {event}", ours[event].pause / theirs[event].pause, at_most=1 / 3)
    for name, costs in (("by shrinking", ours), ("by a spare", spare)):
        seconds = costs[POWER_OFF].seconds
        judge(f"{name} / detection and a restart", seconds / (costs["detection"] + ours["a kill"].seconds), at_most=1)
        judge(f"{name} / torchrun's", seconds / theirs[POWER_OFF].seconds, at_most=1 / 2)


class Cost:
    """Does something to a contender, waits until its training has gone on in new processes, and shows the cost."""

    def __init__(self, name, contender, act):
        steps = contender.steps()
        first = steps[-1]["step"]
        steps = contender.await_steps(lambda step: step["step"] >= first + CALM_STEPS)
        pace, moment = median(b["at"] - a["at"] for a, b in zip(steps[-9:], steps[-8:], strict=False)), time.time()
        moment = act() or moment
        contender.await_steps(lambda step: step["pid"] != steps[-1]["pid"])
        last, _ = reached(contender.steps(), moment)
        after = contender.await_steps(lambda step: step["step"] > last)
        stopped = max(step["at"] for step in after if step["pid"] == steps[-1]["pid"])
        self.seconds = show(f"{name}: until past the last step", [until_past(after, moment)], "s")
        self.pause = show("  of which no step was gained", [moment + self.seconds - stopped - pace], "s")
        self.lost = show("  steps done again", [done_again(after, moment)], "steps")


@contextlib.contextmanager
def cordoned(cluster, node):
    cluster.send("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
    try:
        yield
    finally:
        cluster.send("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": False}})


def power_off(cluster, contender, node):
    """Return the cost of the node's power-off and, for a job, the time until it was charged."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        times = {}

        def cut():
            if not isinstance(contender, contenders.Bare):
                before = contender.job.status["disruptions"]
                times["charged"] = pool.submit(lambda: contender.job.until(disruptions=before + 1) and time.time())
            times["cut"] = time.time()
            stack.enter_context(faults.powered_off(cluster, node))
            return times["cut"]

        costs = {POWER_OFF: Cost(POWER_OFF, contender, cut)}
        if "charged" in times:
            costs["detection"] = show("  until it was charged", [times["charged"].result() - times["cut"]], "s")
        return costs


def elastic(cluster, namespace, safe, doomed):
    with cordoned(cluster, doomed):
        ours = contenders.Trainyard(cluster, namespace, elastic={"minNodes": 1}, timeouts={}, podTemplate=None)
        ours.await_steps(lambda step: step["step"] > CALM_STEPS)
    job, costs = ours.job, {"a kill": Cost("a kill", ours, lambda: ours.kill(1))}
    with cordoned(cluster, safe):
        costs[SHRINK] = Cost(SHRINK, ours, lambda: job.edit(nodes=1))
        costs[GROW] = Cost(GROW, ours, lambda: job.edit(nodes=2))
        costs[EVICTION] = Cost(EVICTION, ours, lambda: faults.evict(job) and None)
        job.until(lambda status: status["nodes"]["training"] == 2, phase="Running")
        return costs | power_off(cluster, ours, doomed)


def spared(cluster, namespace, safe, doomed):
    def renew_spare(node):
        with cordoned(cluster, node):
            faults.evict_pod(cluster, job.await_pods(3)[-1])
            job.until(lambda status: status["nodes"]["spare"] == 0)
            job.until(lambda status: status["nodes"]["spare"] == 1)

    with cordoned(cluster, doomed):
        ours = contenders.Trainyard(cluster, namespace, spareNodes=1, timeouts={}, podTemplate=None)
        ours.await_steps(lambda step: step["step"] > CALM_STEPS)
    job = ours.job
    renew_spare(safe)
    with cordoned(cluster, doomed):  # so that rank 1 moves to the node that will die, and the next spare does not
        costs = {EVICTION: Cost(EVICTION, ours, lambda: faults.evict(job) and None)}
        job.until(lambda status: status["nodes"]["spare"] == 1)
    return costs | power_off(cluster, ours, doomed)


def torchrun(cluster, namespace, safe, doomed):
    words = ["--nnodes=1:2", "--max-restarts=99", "--rdzv-backend=c10d", "--rdzv-endpoint=bare-0.bare:29400"]
    command = ["torchrun", *words, f"--rdzv-conf={RENDEZVOUS}", "/code/train.py"]
    with cordoned(cluster, doomed):
        theirs = contenders.Bare(cluster, namespace, VARIABLES, command=command)
        theirs.await_steps(lambda step: step["step"] > CALM_STEPS)
    job = theirs.job

    def add():
        cluster.send("POST", f"{job.core}/pods", groups.bare_pod(cluster, 1, theirs.container))

    with cordoned(cluster, safe):
        costs = {SHRINK: Cost("a pod that leaves with notice", theirs, lambda: faults.evict(job) and None)}
        job.await_pods(1)
        costs |= {EVICTION: costs[SHRINK], GROW: Cost(GROW, theirs, add)}
        return costs | power_off(cluster, theirs, doomed)
