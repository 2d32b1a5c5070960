"""The CPU time that measuring a rank costs: its sampling thread, and all that its agent does."""

import itertools
import time

from benchmarks import groups
from benchmarks.figures import judge, show
from tests.e2e.cluster import Cluster

SECONDS = 20
TIMES = """
import threading
def spent():
    sampler = next(thread for thread in threading.enumerate() if thread.name == "trainyard-sampler")
    own = time.clock_gettime(time.pthread_getcpuclockid(sampler.ident))
    agent = sum(int(open(f"/proc/1/task/{task}/schedstat").read().split()[0]) for task in os.listdir("/proc/1/task"))
    return f"spent {time.monotonic()} {own} {agent / 1e9}"
"""
STEPS = """\
    __import__("trainyard_agent").report(step=step + 1)
    step % 50 or print(spent())
"""


def run(runs):
    program = groups.PROGRAM.replace("for step in", TIMES + "for step in") + STEPS
    with Cluster.connect() as cluster, cluster.namespace() as namespace:
        job = groups.apply_job(cluster, namespace, code={"files": {"train.py": program}}, restart={"preload": []})
        groups.first_step_after(job, 0)
        marks = []
        for _ in range(runs + 1):
            time.sleep(SECONDS)
            marks.append([float(word) for word in job.log(0).rpartition("spent ")[2].split()[:3]])
    spans = [[new - old for old, new in zip(*pair, strict=True)] for pair in itertools.pairwise(marks)]
    thread = show("the sampling thread", [100 * own / passed for passed, own, _ in spans], "% of a core")
    show("the agent, with all its other work", [100 * agent / passed for passed, _, agent in spans], "% of a core")
    judge("the sampling thread, % of a core", thread, at_most=1)
