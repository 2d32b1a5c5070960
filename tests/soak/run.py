"""Runs one soak: undisturbed jobs for reference, jobs under faults, a calm for them to end, and a last inventory.

The faults begin under the released operator, which is upgraded while they go on.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

from tests.e2e import faults, outages
from tests.e2e.cluster import OPERATOR_NAMESPACE, Cluster, kubectl
from tests.e2e.job import FINISHED, Job, manifest
from tests.e2e.test_upgrade import RELEASED, release_installed
from tests.soak import user, workloads
from tests.soak.chaos import Chaos, insist
from tests.soak.recording import Recording
from tests.soak.stored import Bucket
from tests.waiting import eventually
from trainyard.client import TrainyardError

CALM_SECONDS = 360
"""For how long the last jobs may take once the faults are over."""
KEPT_FINISHED = 2
"""How many finished jobs of a lane stay, to be watched, before the oldest is deleted."""
RELEASE_SHARE = 0.05
"""The share of the soak that runs under the released operator."""
AWAY = (TrainyardError, BotoCoreError, ClientError)
"""What looking at a job raises while the API server or S3 is down."""
CHILDREN = "pods,services,configmaps,secrets"


class Soak:
    def __init__(self, cluster, namespace, recording, bucket):
        self._cluster, self._namespace, self._recording, self._bucket = cluster, namespace, recording, bucket
        self._kinds = workloads.kinds(bucket.name, cluster.settings["plainImage"])
        self._applied, self._upgraded, self._calm, self._over = [], *(threading.Event() for _ in range(3))
        self._ended = {}
        """The last status of each job that has ended."""

    def run(self, seed, minutes, least_faults):
        self._prepare()
        before = self._children()
        print("undisturbed runs", flush=True)
        references = [kind for kind, its in self._kinds.items() if its.reference == kind]
        for name in [self._apply(kind, kind) for kind in references]:
            self._job(name).succeeds()
            self._await_end(name)
            self._delete(name)
        released = Path(faults.hack("build-release", RELEASED).splitlines()[-1])
        with release_installed(self._cluster, released) as upgrade:
            self._run_lanes(lambda: self._disturb(seed, minutes * 60, least_faults, upgrade))
            self._collect(before)

    def _run_lanes(self, disturb):
        with ThreadPoolExecutor(len(workloads.LANES)) as pool:
            lanes = [pool.submit(self._lane, kinds) for kinds in workloads.LANES]
            try:
                disturb()
                self._calm.set()
                with contextlib.suppress(AssertionError):  # the checker says which job never ended
                    eventually(lambda: all(lane.done() for lane in lanes), "the last jobs", CALM_SECONDS)
            finally:
                for event in (self._calm, self._over, self._upgraded):
                    event.set()
        for error in filter(None, (lane.exception() for lane in lanes)):
            self._recording.write("broken", error="".join(traceback.format_exception(error)))

    def _prepare(self):
        outages.settled(self._cluster)
        sizes = ",".join(map(str, workloads.DCN["slotSizes"]))
        command = ["trainyard_trainers.clicks.generate", "--rows=32768", f"--slot-sizes={sizes}"]
        command.append(f"--output=s3://{self._bucket.name}/dcn")
        subprocess.run([sys.executable, "-m", *command], check=True)
        operator = f"--as=system:serviceaccount:{OPERATOR_NAMESPACE}:trainyard"
        asked = [
            ("auth", "can-i", verb, "secrets", "-n", self._namespace, operator) for verb in ("get", "list", "watch")
        ]
        answers = [kubectl(*words, check=False).stdout.strip() for words in asked]
        self._recording.write("secret", value=self._cluster.s3_keys["AWS_SECRET_ACCESS_KEY"], operatorMayRead=answers)

    def _disturb(self, seed, seconds, least_faults, upgrade):
        chaos, began = Chaos(self._cluster, self._namespace, self._recording), time.monotonic()

        def upgrade_and_go_on():
            chaos.upgrade(upgrade)
            for kind in workloads.WAITING:
                self._apply(kind, kind)
            self._upgraded.set()

        def goes_on():
            done = min((time.monotonic() - began) / seconds, chaos.delivered / least_faults)
            if done > RELEASE_SHARE and not upgrading:
                upgrading.append(pool.submit(upgrade_and_go_on))
            chaos.spare_leader = done > 0.5  # so that one process lives long enough to show a leak
            return done < 1

        self._recording.write("chaos", seed=seed, leastFaults=least_faults)
        with ThreadPoolExecutor() as pool:
            upgrading = []
            chaos.run(seed, goes_on)
        self._recording.write("calm")
        upgrading[0].result()

    def _lane(self, kinds):
        names = []
        for number, kind in enumerate(itertools.cycle(kinds)):
            if kind not in workloads.OF_THE_RELEASE:
                self._upgraded.wait()
            names.append(name := self._apply(kind, f"{kind}-{number}"))
            if kind == "warm":
                user.call_and_close(self._namespace, name, self._spec(kind, name), self._recording, self._over)
            self._await_end(name)
            if self._calm.is_set():
                return
            if len(names) > KEPT_FINISHED:
                self._delete(names.pop(0))

    def _job(self, name):
        return Job(self._cluster, self._namespace, name)

    def _spec(self, kind, name):
        return workloads.spec(self._kinds[kind], self._bucket.name, name)

    def _apply(self, kind, name):
        its, path, body = self._kinds[kind], self._job(name).path, manifest(name, self._spec(kind, name))
        insist(lambda: self._cluster.get(path) or self._cluster.send("POST", path.rpartition("/")[0], body))
        self._recording.write("applied", job=name, reference=its.reference, ends=its.ends)
        self._applied.append(name)
        return name

    def _await_end(self, name):
        while not self._over.wait(0.2):
            status = self._recording.jobs.get(name, {}).get("status", {})
            if status.get("phase") in FINISHED:
                self._ended[name] = status
                print(f"     {name}: {status['phase']} in attempt {status['attempt']}", flush=True)
                return

    def _delete(self, name):
        if name in self._ended:
            self._recording.write("looked", job=name, **insist(lambda: self._look(name), *AWAY))
        self._recording.write("deleting", job=name)
        insist(lambda: self._cluster.send("DELETE", self._job(name).path))

    def _look(self, name):
        """Return what a user sees of a finished job, and the versions of the job and its objects before and after."""
        job = self._job(name)
        assert all(pod["status"]["phase"] in FINISHED for pod in job.pods()), "an uploader may still write"

        def versions():
            return [self._cluster.get(job.path)["metadata"]["resourceVersion"], self._versions(name)]

        before = versions()
        seen = user.look(self._namespace, name, self._ended[name])
        return seen | {"before": before, "after": versions()}

    def _versions(self, name):
        return self._bucket.versions(f"runs/{name}/", f"jobs/{self._namespace}/{name}.")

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
        print("reading what was stored", flush=True)
        for name in self._applied:
            stored = self._bucket.checkpoints(f"runs/{name}") | self._bucket.store(f"jobs/{self._namespace}/{name}.")
            output = self._ended.get(name, {}).get("output")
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
        os.environ.update(cluster.s3_variables, AWS_EC2_METADATA_DISABLED="true")
        bucket = Bucket(cluster.s3, namespace, cluster.s3_keys["AWS_SECRET_ACCESS_KEY"])
        bucket.create()
        Soak(cluster, namespace, recording, bucket).run(seed, minutes, least_faults)
        bucket.remove()
