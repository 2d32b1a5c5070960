"""One TrainingJob on the cluster."""

import json
import textwrap
import urllib.error

import yaml

from tests.e2e.cluster import ROOT, kubectl
from tests.waiting import eventually

SMALL = {"requests": {"cpu": "50m", "memory": "128Mi"}}
FINISHED = ("Succeeded", "Failed")
PATIENCE_SECONDS = 420
"""How long a test waits for a status. Jobs are up to three times slower while other tests share the cores."""
PROMPT_SECONDS = 120
"""The limit for a recovery that must wait out neither the default grace period nor Kubernetes' own eviction."""


def manifest(name, spec):
    return {"apiVersion": "trainyard.dev/v1alpha1", "kind": "TrainingJob", "metadata": {"name": name}, "spec": spec}


def script(text):
    """Return the part of a spec that runs this text as train.py."""
    return {"script": "train.py", "code": {"files": {"train.py": textwrap.dedent(text)}}}


def example(name, namespace):
    """Return an example's spec, with a checkpoint location of the test's own."""
    spec = yaml.safe_load((ROOT / f"examples/{name}.yaml").read_text())["spec"]
    return spec | {"checkpoint": spec["checkpoint"] | {"uri": f"s3://runs/{namespace}/{name}"}}


class Job:
    def __init__(self, cluster, namespace, name):
        self.cluster, self.namespace, self.name = cluster, namespace, name
        self.path = f"/apis/trainyard.dev/v1alpha1/namespaces/{namespace}/trainingjobs/{name}"
        self.core = f"/api/v1/namespaces/{namespace}"

    @classmethod
    def apply(cls, cluster, namespace, body):
        job = cls(cluster, namespace, body["metadata"]["name"])
        job.uid = kubectl("apply", "-n", namespace, "-f", "-", "-o", "jsonpath={.metadata.uid}", given=json.dumps(body))
        return job

    @property
    def status(self):
        return self.cluster.get(self.path).get("status", {})

    def versions(self, seconds=PATIENCE_SECONDS):
        """Yield the job as it is, and then after each change."""
        return self.cluster.watch(self.path.rpartition("/")[0], f"fieldSelector=metadata.name={self.name}", seconds)

    def until(self, condition=None, seconds=PATIENCE_SECONDS, **fields):
        """Return the first status that has these fields and meets the condition. Fail if the job ends first."""
        for job in self.versions(seconds):
            status = job.get("status", {})
            if status and fields.items() <= status.items() and (not condition or condition(status)):
                return status
            if status.get("phase") in FINISHED:
                break
        raise AssertionError(f"waited in vain for {fields or 'a condition'}\n{self.story()}")

    def succeeds(self, seconds=PATIENCE_SECONDS):
        return self._ends("Succeeded", seconds)

    def fails(self):
        return self._ends("Failed", PATIENCE_SECONDS)

    def _ends(self, phase, seconds):
        """Wait for the final phase, and then for the pods to end, which frees their GPUs."""
        status = self.until(phase=phase, seconds=seconds)
        eventually(lambda: all(pod["status"]["phase"] in FINISHED for pod in self.pods()), self.story, 30)
        return status

    def edit(self, **spec):
        self.cluster.send("PATCH", self.path, {"spec": spec})

    def pods(self):
        """Return the job's pods, sorted by node rank and then by age."""
        pods = self.cluster.get(f"{self.core}/pods?labelSelector=trainyard.dev/job={self.name}")["items"]
        return sorted(pods, key=lambda pod: (node_rank(pod), pod["metadata"]["creationTimestamp"]))

    def await_pods(self, count):
        """Wait until the job has exactly `count` pods. The operator makes them after it has written the status."""
        return eventually(lambda: len(pods := self.pods()) == count and pods, lambda: f"{count} pods\n{self.story()}")

    def pod(self, rank=0, condition=lambda pod: True):
        """Wait until the node's newest pod meets the condition, and return that pod."""

        def newest():
            pods = [pod for pod in self.pods() if node_rank(pod) == rank]
            return pods and condition(pods[-1]) and pods[-1]

        return eventually(newest, lambda: f"the pod of node {rank}\n{self.story()}")

    def pod_name(self, rank=0):
        return self.pod(rank)["metadata"]["name"]

    def log(self, rank=None):
        """Return the log of one node, or of all nodes."""
        return "".join(self._log(pod) for pod in self.pods() if rank in (None, node_rank(pod)))

    def log_of(self, pod, tail=None):
        query = "" if tail is None else f"&tailLines={tail}"
        with self.cluster.open(f"{self.core}/pods/{pod['metadata']['name']}/log?container=trainer{query}") as log:
            return log.read().decode(errors="replace")

    def logs(self, text, times=1):
        """Wait until the pods have printed the text `times` times, and return their log."""
        return eventually(lambda: (log := self.log()).count(text) >= times and log, lambda: f"{text!r}\n{self.story()}")

    def exec(self, rank, *command, check=True):
        """Run the command in the node's pod, once its container has started."""
        pod = self.pod(rank, lambda pod: pod["status"]["phase"] != "Pending")
        return kubectl("exec", "-n", self.namespace, pod["metadata"]["name"], "--", *command, check=check)

    def ungate(self, rank):
        """Wait until the node has a pod with scheduling gates, and remove the gates."""
        pod = self.pod(rank, lambda pod: "schedulingGates" in pod["spec"])
        self.cluster.send("PATCH", f"{self.core}/pods/{pod['metadata']['name']}", {"spec": {"schedulingGates": None}})

    def events(self):
        listed = self.cluster.get(f"{self.core}/events?fieldSelector=involvedObject.name={self.name}")
        return sorted(listed["items"], key=lambda event: event["metadata"]["name"])

    def event(self, reason):
        """Wait for an Event with this reason, and return it. The operator writes Events after the status."""
        return eventually(lambda: next((e for e in self.events() if e["reason"] == reason), None), reason)

    def story(self):
        events = "\n".join(f"{event['reason']}: {event['message']}" for event in self.events())
        logs = "\n".join(f"--- {pod['metadata']['name']}\n{self._log(pod)[-3000:]}" for pod in self.pods())
        return f"{json.dumps(self.status, indent=1)}\n{events}\n{logs}"

    def _log(self, pod):
        try:
            return self.log_of(pod)
        except urllib.error.HTTPError:  # the pod has not started, or has just gone
            return ""


def node_rank(pod):
    """Return the pod's node rank. KubeRay's pods have none, and get one that sorts last."""
    return int(pod["metadata"]["labels"].get("trainyard.dev/node-rank", 10**6))


def counters(status):
    return {name: status[name] for name in ("attempt", "failures", "disruptions", "restarts")}
