"""An empty call, a large argument and a rerun on two warm pods, against the bare exec stream and a new job."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import groups
from benchmarks.figures import judge, show
from tests.e2e.cluster import Cluster
from tests.e2e.job import SMALL
from trainyard.client import Client, Spec
from trainyard.client.calls.code import SETTLED_NANOSECONDS
from trainyard.client.pods.line import CHUNK, each

LARGE, REQUESTS = 100_000_000, 50
PROGRAM = groups.PROGRAM.replace("range(10**9)", "range(1)") + "dist.destroy_process_group()\n"


def seconds(work, times=1):
    started = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - started) / times


def until_first_step(*words):
    """Edit the script, submit it, and return the time from the edit to its first step."""
    Path("train.py").write_text(f"{PROGRAM}# {time.time()}")
    saved = time.time()
    done = subprocess.run(
        [sys.executable, "-m", "trainyard.cli", "submit", "train.py", *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return float(groups.FIRST_STEP.search(done.stdout)[1]) - saved


def compare(runs, unit, **works):
    """Measure each in turn, print the medians, and return the first one's divided by the second one's."""
    figures = zip(*([work() for work in works.values()] for _ in range(runs)), strict=True)
    one, other, *_ = (show(name.replace("_", " "), values, unit) for name, values in zip(works, figures, strict=True))
    return one / other


def run(runs):
    with Cluster.connect() as cluster, cluster.namespace() as namespace, tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(PROGRAM)
        spec = Spec(nodes=2, resources=SMALL, store="none")
        with contextlib.chdir(folder), Client(namespace).cluster(spec, name="lab", say=lambda _: None) as lab:
            time.sleep(SETTLED_NANOSECONDS / 1e9)
            measure_calls(lab, runs)
            warm, new = ["--on=lab", "-n", namespace], ["--nodes=2", "--cpu=50m", "--store=none", "-n", namespace]
            until_first_step(*warm)  # from which the pods learn what to keep imported
            ratio = compare(
                runs, "s", a_new_job=lambda: until_first_step(*new), a_rerun=lambda: until_first_step(*warm)
            )
            judge("a rerun / a new job", 1 / ratio, at_most=0.2)


def measure_calls(lab, runs):
    lab.run(int)
    lines, data = lab._session.drivers, os.urandom(LARGE)

    def send_bare():  # the agent reads what follows a request, also one that has no use for it
        each(lines, lambda line: line.ask("hello", {}, LARGE, (data[at : at + CHUNK] for at in range(0, LARGE, CHUNK))))

    ratio = compare(
        runs,
        "ms",
        an_empty_call=lambda: 1000 * seconds(lambda: lab.run(int), REQUESTS),
        a_bare_request_to_one_pod=lambda: 1000 * seconds(lambda: lines[0].ask("hello"), REQUESTS),
        a_bare_request_to_each_pod=lambda: 1000 * seconds(lambda: [line.ask("hello") for line in lines], REQUESTS),
    )
    judge("an empty call / a bare request", ratio, at_most=3)
    ratio = compare(
        runs,
        "MB/s",
        an_argument_of_100_MB=lambda: LARGE / 1e6 / seconds(lambda: lab.run(len, data)),
        the_bare_streams=lambda: LARGE / 1e6 / seconds(send_bare),
    )
    judge("the argument / the bare streams", ratio, at_least=0.7)
