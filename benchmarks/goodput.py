"""A job that checkpoints every second, undisturbed and with a rank killed every 30 s on average, side by side."""

import contextlib
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import chart, groups
from benchmarks.figures import judge, show
from tests.e2e.cluster import ROOT, Cluster
from tests.waiting import eventually

MEAN_SECONDS, SPREAD_SECONDS = 30, 15
BARE_LAG_SECONDS = 2
"""The bare pods' rank dies later, so that their start does not take the cores from the other restart."""
PROGRAM = """
import os, time, torch, torch.distributed as dist
from trainyard_agent import report
from trainyard_checkpoint import Checkpointer
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
checkpoints = Checkpointer({"model": model, "optimizer": optimizer})
first = checkpoints.restore() + 1
for step in range(first, 10**9):
    gpu_done = time.monotonic() + 0.1
    optimizer.zero_grad()
    model(torch.randn(4, 512)).square().mean().backward()
    optimizer.step()
    time.sleep(max(0, gpu_done - time.monotonic()))  # as if waiting for a GPU
    report(step=step)
    checkpoints.step(step)
    if step == first:
        print(f"first step at {time.time()} in process {os.getpid()}", flush=True)
    elif step % 5 == 0:
        print(f"step {step} done at {time.time()}", flush=True)
"""
STEP = re.compile(r"step (\d+) done at ([\d.]+)")


def run(runs):
    with Cluster.connect() as cluster, contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        calm, ours, bare = (stack.enter_context(cluster.namespace()) for _ in range(3))
        container = bare_container(cluster, bare)
        jobs = {
            "Undisturbed": apply(cluster, calm),
            "Trainyard": apply(cluster, ours),
            "Bare pods, recreated": groups.apply_bare(cluster, bare, PROGRAM, **container),
        }
        for job in jobs.values():
            eventually(lambda job=job: position(job), "a step")
        calm, ours, bare = jobs.values()

        def recreate(node):
            groups.kill_rank(bare, node)
            groups.recreate_bare(bare, **container)

        began, seconds = time.time(), runs * MEAN_SECONDS
        killers = [
            pool.submit(kill, began, runs, lambda node: groups.kill_rank(ours, node)),
            pool.submit(kill, began + BARE_LAG_SECONDS, runs, recreate),
        ]
        tracks = dict(zip(jobs, follow(jobs.values(), began + seconds), strict=True))
        for killer in killers:
            killer.result()
        status = ours.status

    full = pace(tracks.pop("Undisturbed"))
    kept = {name: show(name, [100 * pace(track) / full], "%") for name, track in tracks.items()}
    judge("Trainyard, in % of undisturbed", kept["Trainyard"], at_least=95)
    show("goodputPercent in its status", [status["time"]["goodputPercent"]], "%")
    judge("kills that it did not count as one restart", abs(status["restarts"] - runs), at_most=0)
    lines = {name: lost_seconds(track, full) for name, track in tracks.items()}
    (ROOT / "docs/goodput.svg").write_text(chart.lines(lines, "Seconds of training lost", "Seconds"))


def apply(cluster, namespace):
    return groups.apply_job(
        cluster,
        namespace,
        image=cluster.settings["trainerImage"],
        code={"files": {"train.py": PROGRAM}},
        checkpoint={"uri": f"s3://runs/{namespace}", "everySeconds": 1},
        s3={"secretName": "s3"},
        restart={"preload": ["torch", "boto3", "trainyard_checkpoint.checkpointer"]},
    )


def bare_container(cluster, namespace):
    variables = {
        "USER": "trainer",
        "OMP_NUM_THREADS": "1",
        "AWS_ENDPOINT_URL": cluster.settings["s3Endpoint"],
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "TRAINYARD_CHECKPOINT_URI": f"s3://runs/{namespace}",
        "TRAINYARD_CHECKPOINT_EVERY_SECONDS": "1",
    }
    env = [{"name": name, "value": value} for name, value in variables.items()]
    return {"image": cluster.settings["trainerImage"], "env": env, "envFrom": [{"secretRef": {"name": "s3"}}]}


def kill(began, count, blow):
    """Once in each 30 s, at a seeded moment in its first part, on a seeded node."""
    chance = random.Random(0)
    for number in range(count):
        moment = began + number * MEAN_SECONDS + chance.uniform(0, SPREAD_SECONDS)
        time.sleep(max(0, moment - time.time()))  # the schedule itself
        blow(chance.randrange(2))


def position(job):
    """The time and the number of the last step in rank 0's log."""
    with contextlib.suppress(OSError, IndexError):
        step, at = STEP.findall(job.log_of(job.pod(0), tail=1))[0]
        return float(at), int(step)
    return None


def follow(jobs, until):
    tracks = [[] for _ in jobs]
    while time.time() < until:
        time.sleep(2)
        for job, track in zip(jobs, tracks, strict=True):
            track += filter(None, [position(job)])
    return tracks


def pace(track):
    """Steps that were done again count once."""
    (first_at, first), (last_at, last) = track[0], track[-1]
    return (last - first) / (last_at - first_at)


def lost_seconds(track, full_pace):
    first_at, first = track[0]
    return [(at - first_at, at - first_at - (step - first) / full_pace) for at, step in track]
