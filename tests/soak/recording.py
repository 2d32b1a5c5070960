"""Writes down what a user of the cluster can see, as lines of JSON with a `kind` and the time `at`."""

import contextlib
import datetime
import http.client
import json
import threading
import time

from tests.e2e.cluster import OPERATOR_PODS

BROKEN = (OSError, ValueError, http.client.HTTPException, AssertionError)
"""What a request raises while the API server or a node is away."""
MEMORY_SECONDS = 3


class Recording:
    """Records a namespace. `jobs`, `pods` and `operators` hold each object as it was last seen, by name."""

    def __init__(self, cluster, namespace, file):
        self.jobs, self.pods, self.operators = {}, {}, {}
        self._cluster, self._namespace, self._file = cluster, namespace, file
        self._lock, self._over, self._followed = threading.Lock(), threading.Event(), set()

    def __enter__(self):
        core = f"/api/v1/namespaces/{self._namespace}"
        jobs = f"/apis/trainyard.dev/v1alpha1/namespaces/{self._namespace}/trainingjobs"
        self._keep(self._watch, "job", jobs, self.jobs)
        self._keep(self._watch, "pod", f"{core}/pods", self.pods)
        self._keep(self._watch, "event", f"{core}/events", {})
        self._keep(self._watch, "operator", OPERATOR_PODS, self.operators)
        self._keep(self._measure)
        return self

    def __exit__(self, *_):
        with self._lock:
            self._over.set()

    def write(self, kind, **facts):
        with self._lock:
            if not self._over.is_set():
                print(json.dumps({"kind": kind, "at": time.time()} | facts), file=self._file, flush=True)

    def _keep(self, task, *arguments):
        """Run the task in a thread, again whenever it breaks or ends, until it returns a true value."""

        def again():
            while not self._over.wait(0.2):
                with contextlib.suppress(*BROKEN):
                    if task(*arguments):
                        return

        threading.Thread(target=again, daemon=True).start()

    def _watch(self, kind, path, known):
        listed = self._cluster.get(path)
        self.write("listed", of=kind)  # changes just before this may have been missed
        present = {item["metadata"]["name"] for item in listed["items"]}
        for name in set(known) - present:
            self._see(kind, known, known[name], gone=True)
        for item in listed["items"]:
            self._see(kind, known, item, gone=False)
        with self._cluster.open(f"{path}?watch=1&resourceVersion={listed['metadata']['resourceVersion']}") as changes:
            for change in map(json.loads, changes):
                if change["type"] == "ERROR":
                    return
                self._see(kind, known, change["object"], gone=change["type"] == "DELETED")

    def _see(self, kind, known, item, gone):
        metadata = item["metadata"]
        metadata.pop("managedFields", None)
        before = known.get(metadata["name"])
        if before and before["metadata"]["uid"] != metadata["uid"]:
            self.write(kind, object=before, gone=True)
        if gone or not before or before["metadata"]["resourceVersion"] != metadata["resourceVersion"]:
            self.write(kind, object=item, gone=gone)
        known[metadata["name"]] = item
        if gone:
            del known[metadata["name"]]
        elif (container := started(item)) and container not in self._followed:
            self._followed.add(container)
            self._keep(self._follow, known, metadata, container, set())

    def _follow(self, known, metadata, container, seen):
        """Record a container's log. Its end is lost if the pod is deleted by force, or if its node is away."""
        name = metadata["name"]
        ended = known.get(name, {}).get("status", {}).get("phase") in ("Succeeded", "Failed")
        if name not in known or started(known[name]) != container:
            return True
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{name}/log?follow=1&timestamps=1"
        with self._cluster.open(path) as lines:
            for line in lines:
                stamp, _, text = line.decode(errors="replace").rstrip("\n").partition(" ")
                if line.endswith(b"\n") and line not in seen:
                    seen.add(line)
                    at = datetime.datetime.fromisoformat(stamp).timestamp()
                    self.write("line", pod=name, uid=metadata["uid"], text=text, at=at)
        return ended

    def _measure(self):
        for name, pod in list(self.operators.items()):
            if "trainyard.dev/leader" in pod["metadata"]["labels"]:
                series = self._cluster.metrics(pod)
                if series.get("trainyard_leader"):
                    process = f"{name} {series['process_start_time_seconds']:.0f}"
                    self.write("memory", process=process, bytes=series["process_resident_memory_bytes"])
        self._over.wait(MEMORY_SECONDS)


def started(pod):
    """Return the id of the pod's main container, or None before that container exists."""
    return next((state.get("containerID") for state in pod.get("status", {}).get("containerStatuses", [])), None)
