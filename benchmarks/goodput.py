"""With 403 MB of state on two pods and default settings: what a kill every 60 s, a lost pod and a dead node cost."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from statistics import mean, median

from benchmarks import chart, contenders
from benchmarks.figures import judge, show
from tests.e2e import faults
from tests.e2e.cluster import ROOT, Cluster

PERIOD_SECONDS, EARLIEST_SECONDS, SPREAD_SECONDS = 60, 10, 20
FIRST_STEP = 25
"""The measurement begins here, when every contender has settled."""


def run(runs):
    kills, lines, goodput = max(1, runs // 2), {}, {}
    with Cluster.connect() as cluster:
        with cluster.namespace() as namespace:
            ours = contenders.Trainyard(cluster, namespace)
            steps, moments = endure(ours, kills)
            goodput["Trainyard"], lines["Trainyard"] = kept(steps, moments)
            judge_again("a killed rank", [done_again(steps, moment) for moment in moments])
            past = show("from the kill until past that step", [until_past(steps, moment) for moment in moments], "s")
            show("goodputPercent in its status", [ours.job.status["time"]["goodputPercent"]], "%")
            lose_pods(cluster, ours)
        with cluster.namespace() as namespace:
            steps, moments = endure(contenders.Bare(cluster, namespace), kills)
            goodput["Bare pods"], lines["Bare pods"] = kept(steps, moments)
            first = [next(step["at"] for step in steps if step["at"] > moment) - moment for moment in moments]
            judge("Trainyard / bare pods", past / show("bare pods, to their first step", first, "s"), at_most=1 / 3)
    if contenders.TORCHFT:
        with contextlib.ExitStack() as stack:
            goodput["torchft"], lines["torchft"] = kept(*endure(contenders.Torchft(stack), kills))
        (ROOT / "docs/goodput.svg").write_text(chart.lines(lines, "Seconds of training lost", "Seconds"))
    else:
        print("  torchft is left out, since TRAINYARD_TORCHFT names no folder with it")
    ours, *others = (show(f"goodput: {name}", [share], "%") for name, share in goodput.items())
    judge("Trainyard's goodput", ours, at_least=95)
    judge("its lead over the next best, in points", ours - max(others), at_least=0)


def endure(contender, kills):
    """Kill a rank at a seeded moment in each period. Return the steps of that time, and the times of the kills."""
    began, chance = contender.await_steps(lambda step: step["step"] >= FIRST_STEP)[-1]["at"], random.Random(0)
    moments = []
    for number in range(kills):
        moment = began + number * PERIOD_SECONDS + EARLIEST_SECONDS + chance.uniform(0, SPREAD_SECONDS)
        time.sleep(max(0, moment - time.time()))  # the schedule itself
        moments.append(contender.kill(number % 2))
    ended = began + kills * PERIOD_SECONDS
    time.sleep(max(0, ended - time.time()))
    return [step for step in contender.steps() if began <= step["at"] <= ended], moments


def kept(steps, moments):
    """Return the share of the contender's own pace that is left, and the seconds lost by each time.

    A step that is done again counts once, and one on half the batch counts half. The pace leaves out saves and faults.
    """
    calm = [b["at"] - a["at"] for a, b in pairwise(steps) if not any(0 < b["at"] - at < 25 for at in moments)]
    pace = mean(seconds for seconds in calm if seconds < 2 * median(calm))
    done, highest, lost = 0, steps[0]["step"], []
    for step in steps:
        done, highest = done + step["share"] * max(0, step["step"] - highest), max(highest, step["step"])
        lost.append((step["at"] - steps[0]["at"], max(0, step["at"] - steps[0]["at"] - done * pace)))
    show("an undisturbed step", [pace], "s")
    return 100 * done * pace / lost[-1][0], lost


def reached(steps, moment):
    """Return the last step of the attempt that ended at that moment, and the steps of the next."""
    pid = [step["pid"] for step in steps if step["at"] <= moment][-1]
    last = max((step for step in steps if step["pid"] == pid), key=lambda step: step["at"])
    return last["step"], [step for step in steps if step["at"] > last["at"]]


def done_again(steps, moment):
    last, after = reached(steps, moment)
    return last - after[0]["step"] + 1


def until_past(steps, moment):
    last, after = reached(steps, moment)
    return next(step["at"] for step in after if step["step"] > last) - moment


def judge_again(fault, counts):
    show(f"steps done again after {fault}", counts, "steps")
    judge("the most", max(counts), at_most=2)


def lose_pods(cluster, ours):
    """Kill a pod's container, and then cut the power of the node that the operator's leader is not on."""
    job, moment = ours.job, time.time()
    faults.kill_container(job.pod(1))
    counts = [done_again(ours.await_steps(lambda step: step["at"] > moment + 25), moment)]

    node, before = faults.node_without_operator(cluster), job.status["disruptions"]
    [survivor] = [rank for rank in range(2) if job.pod(rank)["spec"]["nodeName"] != node]
    with ThreadPoolExecutor() as pool:
        charged = pool.submit(lambda: job.until(disruptions=before + 1) and time.time())
        moment = time.time()
        with faults.powered_off(cluster, node):
            show("cutting the power takes", [time.time() - moment], "s")
            judge("from its start to the fault being charged, s", charged.result() - moment, at_most=5)
            counts.append(done_again(ours.await_steps(lambda step: step["at"] > moment + 25, survivor), moment))
    judge_again("a lost pod or node", counts)
