"""With a job training: from the end of a fault of the operator until a new job runs. Each fault is measured once."""

import contextlib
import time

from benchmarks.figures import judge, show
from tests.e2e import outages
from tests.e2e.cluster import Cluster
from tests.e2e.job import SMALL, Job, manifest, script
from tests.waiting import eventually

FAULTS = {
    "no fault": contextlib.nullcontext,
    "the leader is killed": outages.leader_killed,
    "the leader freezes": outages.leader_frozen,
    "the API server is away for 60 s": outages.api_away,
    "every connection goes deaf": outages.black_hole,
    "the chart is upgraded": outages.new_chart,
}


def run(runs):
    with Cluster.connect() as cluster, cluster.namespace() as namespace:
        spec = {"resources": SMALL, "image": cluster.settings["plainImage"], "nodes": 2}

        def apply(name):
            return Job.apply(cluster, namespace, manifest(name, spec | script("import signal; signal.pause()")))

        training = apply("training")
        training.until(phase="Running")
        handovers = [handover(cluster) for _ in range(min(runs, 5))]
        judge("in seconds", show("a planned handover", handovers, "s"), at_most=3)
        for number, (label, fault) in enumerate(FAULTS.items()):
            outages.settled(cluster)
            with fault(cluster):
                ended_at, job = time.monotonic(), apply(f"new-{number}")
                job.await_pods(2)
                created = time.monotonic() - ended_at
                eventually(lambda job=job: all("startTime" in pod["status"] for pod in job.pods()), "kubelets", 200)
                taken_up = time.monotonic() - ended_at
                job.until(phase="Running")
                judge(f"{label}, s", time.monotonic() - ended_at, at_most=20)
                show("  until its pods exist", [created], "s")
                show("  until kubelets have taken them up", [taken_up], "s")
        outages.settled(cluster)
        judge("restarts of the training job", training.status["restarts"], at_most=0)


def handover(cluster):
    """From the deletion of the leader's pod until another replica acts. That may be the pod which replaces it."""
    outages.settled(cluster)
    began = time.monotonic()
    with outages.leader_deleted(cluster):
        cluster.leader()
    return time.monotonic() - began
