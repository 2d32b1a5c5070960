"""Runs one soak: undisturbed jobs for reference, jobs under faults, a calm for them to end, and a last inventory."""

import contextlib
import itertools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.e2e import faults, outages
from tests.e2e.cluster import OPERATOR_NAMESPACE, Cluster, kubectl
from tests.e2e.job import FINISHED, Job, manifest
from tests.soak import workloads
from tests.soak.chaos import Chaos, insist
from tests.soak.recording import Recording, started
from tests.soak.stored import Bucket
from tests.waiting import eventually

CALM_SECONDS = 360
"""For how long the last jobs may take once the faults are over."""
KEPT_FINISHED = 2
"""How many finished jobs of a lane stay, to be watched, before the oldest is deleted."""
CHILDREN = "pods,services,configmaps,secrets"


class Soak:
    def __init__(self, cluster, namespace, recording, bucket):
        self._cluster, self._namespace, self._recording, self._bucket = cluster, namespace, recording, bucket
        self._kinds = workloads.kinds(bucket.name, cluster.settings["plainImage"])
        self._outputs, self._calm, self._over = {}, threading.Event(), threading.Event()

    def run(self, seed, minutes, least_faults):
        self._prepare()
        before = self._children()
        print("undisturbed runs", flush=True)
        for name in [self._apply(kind, kind) for kind, its in self._kinds.items() if its.reference == kind]:
            self._job(name).succeeds(300)
            self._await_end(name)
            self._delete(name)
        self._apply("blocked", "blocked")
        with ThreadPoolExecutor() as pool:
            lanes = [pool.submit(self._lane, kinds) for kinds in workloads.LANES]
            try:
                self._disturb(seed, minutes * 60, least_faults)
                self._calm.set()
                with contextlib.suppress(AssertionError):  # the checker says which job never ended
                    eventually(lambda: all(lane.done() for lane in lanes), "the last jobs", CALM_SECONDS)
            finally:
                self._calm.set()
                self._over.set()
        for lane in lanes:
            lane.result()
        self._collect(before)

    def _prepare(self):
        outages.settled(self._cluster)
        sizes = ",".join(map(str, workloads.DCN["slotSizes"]))
        command = ["trainyard_trainers.clicks.generate", "--rows=32768", f"--slot-sizes={sizes}"]
        command.append(f"--output=s3://{self._bucket.name}/dcn")
        subprocess.run([sys.executable, "-m", *command], env=os.environ | self._cluster.s3_variables, check=True)
        operator = f"--as=system:serviceaccount:{OPERATOR_NAMESPACE}:trainyard"
        asked = [
            ("auth", "can-i", verb, "secrets", "-n", self._namespace, operator) for verb in ("get", "list", "watch")
        ]
        answers = [kubectl(*words, check=False).stdout.strip() for words in asked]
        self._recording.write("secret", value=self._cluster.s3_keys["AWS_SECRET_ACCESS_KEY"], operatorMayRead=answers)

    def _disturb(self, seed, seconds, least_faults):
        chaos, began = Chaos(self._cluster, self._namespace, self._recording), time.monotonic()

        def goes_on():
            done = min((time.monotonic() - began) / seconds, chaos.delivered / least_faults)
            chaos.spare_leader = done > 0.5  # so that one process lives long enough to show a leak
            return done < 1

        self._recording.write("chaos", seed=seed, leastFaults=least_faults)
        chaos.run(seed, goes_on)
        self._recording.write("calm")

    def _lane(self, kinds):
        names = []
        for number, kind in enumerate(itertools.cycle(kinds)):
            names.append(self._apply(kind, f"{kind}-{number}"))
            self._await_end(names[-1])
            if self._calm.is_set():
                return
            if len(names) > KEPT_FINISHED:
                self._delete(names.pop(0))

    def _job(self, name):
        return Job(self._cluster, self._namespace, name)

    def _apply(self, kind, name):
        its, path = self._kinds[kind], self._job(name).path
        body = manifest(name, workloads.spec(its, f"s3://{self._bucket.name}/runs/{name}"))
        insist(lambda: self._cluster.get(path) or self._cluster.send("POST", path.rpartition("/")[0], body))
        self._recording.write("applied", job=name, reference=its.reference, ends=its.ends)
        self._outputs[name] = None
        return name

    def _await_end(self, name):
        while not self._over.wait(0.2):
            status = self._recording.jobs.get(name, {}).get("status", {})
            if status.get("phase") in FINISHED:
                self._outputs[name] = status.get("output")
                print(f"     {name}: {status['phase']} in attempt {status['attempt']}", flush=True)
                return

    def _delete(self, name):
        if not name.startswith("blocked") and (status := self._recording.jobs[name]["status"])["phase"] == "Failed":
            self._recording.write("log", job=name, text=insist(lambda: self._log(name)), reason=status["reason"])
        self._recording.write("deleting", job=name)
        insist(lambda: self._cluster.send("DELETE", self._job(name).path))

    def _log(self, name):
        """Return the job's log. Raise while a pod's node is away, where `Job.log` would leave that pod out."""
        job = self._job(name)
        return "".join(map(job.log_of, filter(started, job.pods())))

    def _children(self):
        names = kubectl("get", CHILDREN, "-n", self._namespace, "-o", "name").split()
        listing = (*faults.CONTAINERD, "containers", "list", "--quiet")
        ours = f'labels."io.kubernetes.pod.namespace"=={self._namespace}'
        running = (*faults.CONTAINERD, "tasks", "list", "--quiet")
        for node in faults.NODES:
            containers = set(faults.on_node(node, *listing, ours).split()) & set(faults.on_node(node, *running).split())
            names += [f"container {container} on {node}" for container in containers]
        return {*names, *(name for name in self._cluster.metrics(self._cluster.leader()) if self._namespace in name)}

    def _collect(self, before):
        print("reading the checkpoints", flush=True)
        for name, output in self._outputs.items():
            stored = self._bucket.checkpoints(f"runs/{name}")
            self._recording.write("stored", job=name, model=output and self._bucket.model(output), **stored)
        for name in list(self._recording.jobs):
            self._delete(name)
        with contextlib.suppress(AssertionError):  # the checker says what stayed
            eventually(lambda: self._children() <= before, "everything to go", 120)
        self._recording.write("left", objects=sorted(self._children() - before))


def record(file, seed, minutes, least_faults):
    with (
        Cluster.connect() as cluster,
        cluster.namespace() as namespace,
        Recording(cluster, namespace, file) as recording,
    ):
        bucket = Bucket(cluster.s3, namespace)
        bucket.create()
        Soak(cluster, namespace, recording, bucket).run(seed, minutes, least_faults)
        bucket.remove()
