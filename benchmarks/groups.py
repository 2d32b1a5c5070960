"""One tiny model on two pods, as a TrainingJob and as bare pods that run torchrun. Both print when they first step."""

import json
import re

from tests.e2e.cluster import kubectl
from tests.e2e.job import SMALL, Job, manifest
from tests.waiting import eventually

PROGRAM = """
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(10**9):
    optimizer.zero_grad()
    model(torch.randn(4, 8)).square().mean().backward()
    optimizer.step()
    if step == 0:
        print(f"first step at {time.time()} in process {os.getpid()}", flush=True)
        if "TRAINYARD_JOB" in os.environ:  # attempts that show no progress back off
            __import__("trainyard_agent").report(step=1)
    time.sleep(0.01)  # as if waiting for a GPU
"""
SPREAD = {
    "maxSkew": 1,
    "topologyKey": "kubernetes.io/hostname",
    "whenUnsatisfiable": "DoNotSchedule",
    "nodeTaintsPolicy": "Honor",
}
APART = {
    "spec": {
        "topologySpreadConstraints": [SPREAD | {"labelSelector": {"matchLabels": {"trainyard.dev/role": "worker"}}}]
    }
}
KILL = "import os, sys, time; print(time.time(), flush=True); os.kill(int(sys.argv[1]), 9)"
FIRST_STEP = re.compile(r"first step at ([\d.]+) in process (\d+)")


def first_step_after(job, moment, rank=0):
    """Return the time of the first step after `moment`, and the process that took the step.

    The log is followed, since polling would take a share of the cores.
    """
    pods = job.cluster.watch(f"{job.core}/pods", f"labelSelector=trainyard.dev/node-rank={rank}", 120)
    pod = next(p for p in pods if p["status"]["phase"] == "Running" and "deletionTimestamp" not in p["metadata"])
    with job.cluster.open(f"{job.core}/pods/{pod['metadata']['name']}/log?follow=1&container=trainer") as log:
        steps = (FIRST_STEP.search(line.decode()) for line in log)
        return next((float(step[1]), int(step[2])) for step in steps if step and float(step[1]) > moment)


def apply_job(cluster, namespace, **more):
    spec = {"nodes": 2, "image": cluster.settings["plainImage"], "resources": SMALL, "script": "train.py"}
    spec["store"] = "none"  # as the bare pods keep nothing either
    return Job.apply(cluster, namespace, manifest("tiny", spec | {"code": {"files": {"train.py": PROGRAM}}} | more))


def apply_bare(cluster, namespace, files=None, **container):
    """Create the bare pods. They carry a job's labels, so that `Job` finds them."""
    service = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": {"trainyard.dev/job": "bare"}}
    items = [
        {"kind": "ConfigMap", "metadata": {"name": "bare"}, "data": files or {"train.py": PROGRAM}},
        {"kind": "Service", "metadata": {"name": "bare"}, "spec": service},
        *(bare_pod(cluster, rank, container) for rank in range(2)),
    ]
    listing = {"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1"} | item for item in items]}
    kubectl("apply", "-n", namespace, "-f", "-", given=json.dumps(listing))
    return Job(cluster, namespace, "bare")


def recreate_bare(job, **container):
    """Replace the pods as an ideal controller would, which knows of the fault at once and gives no grace."""
    job.cluster.send("DELETE", f"{job.core}/pods", {"gracePeriodSeconds": 0})
    for rank in range(2):
        job.cluster.send("POST", f"{job.core}/pods", bare_pod(job.cluster, rank, container))


def kill_rank(job, node, since=0):
    """Kill the node's rank once it has taken a first step after `since`, and return the time of the kill."""
    pid = eventually(lambda: [pid for at, pid in FIRST_STEP.findall(job.log(node)) if float(at) > since], "a step")[-1]
    return float(re.match(r"[\d.]+", job.exec(node, "python3", "-c", KILL, pid, check=False).stdout)[0])


def bare_pod(cluster, rank, changes):
    meeting = ["--nnodes=2", f"--node-rank={rank}", "--master-addr=bare-0.bare", "--master-port=29500"]
    container = {
        "name": "trainer",
        "image": cluster.settings["plainImage"],
        "command": ["torchrun", *meeting, "/code/train.py"],
        "env": [{"name": "USER", "value": "trainer"}, {"name": "OMP_NUM_THREADS", "value": "1"}],
        "resources": SMALL,
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "containers": [container | changes],
        "volumes": [{"name": "code", "configMap": {"name": "bare"}}],
        "hostname": f"bare-{rank}",
        "subdomain": "bare",
        "restartPolicy": "Never",
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    labels = {"trainyard.dev/job": "bare", "trainyard.dev/node-rank": str(rank)}
    return {"kind": "Pod", "metadata": {"name": f"bare-{rank}", "labels": labels}, "spec": spec}
