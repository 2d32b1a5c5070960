"""Jobs that the released operator started live through an upgrade to the current one."""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e import faults, outages
from tests.e2e.cluster import ROOT
from tests.e2e.job import counters, script
from tests.e2e.outages import helm
from tests.e2e.ray_jobs import on_ray
from tests.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.disruptive, pytest.mark.ray]
RELEASED = "9ae38c3"

# Each step adds one to a saved tensor. A program ends once the file /tmp/done appears in node 0's pod.
TRAIN = """
import os, time, torch
from trainyard_agent import report
from trainyard_checkpoint import Checkpointer
{setup}
state = {{"sum": torch.zeros(1)}}
checkpoints = Checkpointer({{"state": state}})
step = checkpoints.restore()
print(f"attempt {{os.environ['TRAINYARD_ATTEMPT']}} starts from step {{step}} in process {{os.getpid()}}.")
done = False
while not done:
    assert state["sum"].item() == step
    step += 1
    done = train(step)
    state["sum"] += 1
    checkpoints.step(step)
    time.sleep(0.2)
checkpoints.save(step)
checkpoints.close()
{teardown}
"""
ON_PYTORCH = """
import torch.distributed as dist
dist.init_process_group("gloo")

def train(step):
    dist.all_reduce(done := torch.tensor([int(os.path.exists("/tmp/done"))]))
    report(step=step)
    return bool(done)
"""
ON_RAY = """
import ray
ray.init()

@ray.remote(max_retries=-1, scheduling_strategy="SPREAD")
def work(step):
    report(step=step)

def train(step):
    ray.get([work.remote(step) for _ in range(2)])
    return os.path.exists("/tmp/done")
"""
PYTORCH = script(TRAIN.format(setup=ON_PYTORCH, teardown="dist.destroy_process_group()"))
RAY = script(TRAIN.format(setup=ON_RAY, teardown="")) | on_ray()


@pytest.fixture
def released_tree(cluster):
    """Return the folder of the released commit's files, once its images are on the nodes."""
    return Path(faults.hack("build-release", RELEASED).splitlines()[-1])


@contextlib.contextmanager
def release_installed(cluster, tree):
    """Install the released chart and images, yield a function that upgrades them, and restore the current ones."""
    revision = json.loads(helm("status", "trainyard", "-o", "json"))["version"]
    current = json.loads(helm("get", "values", "trainyard", "-o", "json"))
    released = {name: current[name] | {"tag": RELEASED} for name in ("image", "trainerImage")}
    released |= {"s3": current["s3"], "jobs": {"podTemplate": current["jobs"]["podTemplate"]}}  # it knows no others

    def install(source, values, flag):
        helm("upgrade", "trainyard", source / "charts/trainyard", flag, "--values=-", given=json.dumps(values))
        assert tag_of(outages.settled(cluster)["spec"]["containers"][0]) == values["image"]["tag"]

    try:
        install(tree, released, "--reset-values")
        yield lambda: install(ROOT, current, "--reuse-values")
    finally:
        helm("rollback", "trainyard", revision)
        outages.settled(cluster)


def tag_of(container):
    return container["image"].rpartition(":")[2]


def image_tags(job):
    return {tag_of(each) for pod in job.pods() for each in pod["spec"]["initContainers"] + pod["spec"]["containers"]}


def pod_uids(job):
    return [pod["metadata"]["uid"] for pod in job.pods()]


def start_of(job, attempt):
    """Wait until node 0 starts the attempt, and return the step that it restored and its process id."""
    pattern = re.compile(rf"attempt {attempt} starts from step (\d+) in process (\d+)\.")
    return tuple(map(int, eventually(lambda: pattern.search(job.log(0)), job.story, 300).groups()))


def saves_again(job):
    """Wait until the job has saved a step later than any that it has reported, and return its status."""
    status = job.status
    past = max(status.get(field, {}).get("step", 0) for field in ("progress", "checkpoint"))
    return job.until(lambda status: status.get("checkpoint", {}).get("step", 0) > past, phase="Running")


def resumes(job, attempt, saved):
    """Check that the attempt starts from the checkpoint in `saved` or a later one, and return a later status."""
    assert start_of(job, attempt)[0] >= saved["checkpoint"]["step"]
    return saves_again(job)


def released_command(tree, namespace, *words):
    """Run the released `trainyard`. Its working directory puts the released package before the installed one."""
    command = [sys.executable, "-m", "trainyard.cli", *words, "-n", namespace]
    done = subprocess.run(command, cwd=tree / "operator", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.timeout(1800)
def test_jobs_outlive_an_upgrade_and_succeed_after_old_and_new_pods_meet(cluster, namespace, apply, released_tree):
    def start(name, program):
        stored = {"checkpoint": {"uri": f"s3://runs/{namespace}/{name}", "everySteps": 10}, "s3": {"secretName": "s3"}}
        job = apply(name, nodes=2, image=None, **stored, **program)
        saves_again(job)
        assert image_tags(job) == {RELEASED}
        return job

    with release_installed(cluster, released_tree) as upgrade:
        paused = start("paused", PYTORCH)
        paused.edit(suspend=True)
        suspended = paused.until(phase="Suspended")
        running = [start("pytorch", PYTORCH), start("ray", RAY)]
        old_pods = {job: pod_uids(job) for job in running}

        upgrade()
        for job in running:
            assert counters(saves_again(job)) == {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0}
            assert pod_uids(job) == old_pods[job]
        assert (paused.status["phase"], counters(paused.status)) == ("Suspended", counters(suspended))
        assert not paused.pods()

        for job in running:
            # A killed rank restarts in the old pods, on the new operator's order.
            saved = job.status
            faults.send(job, "KILL", start_of(job, 1)[1], node=0)
            saved = resumes(job, 2, saved)
            assert counters(saved) == {"attempt": 2, "failures": 1, "disruptions": 0, "restarts": 1}
            assert (saved["lastFailure"]["reason"], pod_uids(job)) == ("Killed", old_pods[job])

            # A deleted pod's successor is of the new release, so the others are replaced too, at no further cost.
            cluster.send("DELETE", f"{job.core}/pods/{job.pod_name(1)}")
            resumes(job, 3, saved)
            job.event("PodsOutdated")
            job.await_pods(len(old_pods[job]))
            assert RELEASED not in image_tags(job)

        rows = [row.split()[:2] for row in released_command(released_tree, namespace, "list").splitlines()[1:]]
        assert dict(rows) == {"paused": "Suspended", "pytorch": "Running", "ray": "Running"}
        for job in running:
            assert "PodDeleted" in released_command(released_tree, namespace, "explain", job.name)

        paused.edit(suspend=False)
        assert resumes(paused, 2, suspended)["resumedFrom"]["step"] == suspended["checkpoint"]["step"]

        for job in (*running, paused):
            job.exec(0, "touch", "/tmp/done")
        for job in running:
            assert counters(job.succeeds()) == {"attempt": 3, "failures": 1, "disruptions": 1, "restarts": 2}
        assert counters(paused.succeeds()) == {"attempt": 2, "failures": 0, "disruptions": 0, "restarts": 0}
