"""The cluster that the kubeconfig names, as a user sees it. The benchmarks use this too."""

import base64
import contextlib
import functools
import http.client
import json
import math
import re
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import boto3

from tests.e2e.sharing import disrupts
from tests.waiting import eventually

ROOT = Path(__file__).parents[2]
OPERATOR_NAMESPACE = "trainyard-system"
OPERATOR_PODS = f"/api/v1/namespaces/{OPERATOR_NAMESPACE}/pods"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
HARMLESS_TO_WRITE = re.compile(r"/namespaces($|/test-)|/subjectaccessreviews|/priorityclasses")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def kubectl(*words, given=None, check=True):
    done = subprocess.run(["kubectl", *map(str, words)], input=given, capture_output=True, text=True, errors="replace")
    assert not (check and done.returncode), f"kubectl {words[:6]}: {done.stderr}"
    return done.stdout if check else done


class Cluster:
    """A client of the cluster. Requests share one `kubectl proxy`, because a kubectl for each would take a core."""

    def __init__(self, address):
        self._address = address
        self.settings = self.get("/api/v1/namespaces/default/configmaps/trainyard-dev")["data"]
        keys = self.get("/api/v1/namespaces/default/secrets/s3")["data"]
        self.s3_keys = {name: base64.b64decode(value).decode() for name, value in keys.items()}

    @classmethod
    @contextlib.contextmanager
    def connect(cls):
        command = ["kubectl", "proxy", "--port=0"]  # its stderr only repeats the errors in its answers
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as proxy:
            try:
                yield cls(f"http://{proxy.stdout.readline().split()[-1]}")
            finally:
                proxy.kill()

    def open(self, path, method="GET", body=None, seconds=None):
        if method != "GET" and not HARMLESS_TO_WRITE.search(path):
            disrupts(f"{method} {path}")
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._address + path, data, {"Content-Type": kind}, method=method)
        return DIRECT.open(request, timeout=seconds)

    def send(self, method, path, body=None):
        """Send the request, and return the answer's JSON, or None if there is no such object."""
        try:
            with self.open(path, method, body) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise AssertionError(f"{method} {path}: {error.read().decode()}") from error
            return None

    def get(self, path):
        return self.send("GET", path)

    def watch(self, path, selector, seconds):
        """Yield the objects as they are, and then each change for that many seconds, also if a connection breaks."""
        deadline, version = time.monotonic() + seconds, None
        while (left := math.ceil(deadline - time.monotonic())) > 0:
            if version is None:
                listed = self.get(f"{path}?{selector}")
                version = listed["metadata"]["resourceVersion"]
                yield from listed["items"]
            query = f"{selector}&watch=1&resourceVersion={version}&timeoutSeconds={left}"
            broken = contextlib.suppress(OSError, http.client.HTTPException, json.JSONDecodeError)
            with broken, self.open(f"{path}?{query}") as changes:
                for change in map(json.loads, changes):
                    if change["type"] == "ERROR":  # the API server has forgotten the version
                        version = None
                        break
                    version = change["object"]["metadata"]["resourceVersion"]
                    yield change["object"]
            time.sleep(0.1)

    @property
    def s3_variables(self):
        """Return the variables with which a program on this machine reaches the cluster's S3."""
        return self.s3_keys | {"AWS_ENDPOINT_URL": self.settings["s3EndpointOutside"], "AWS_REGION": "us-east-1"}

    @functools.cached_property
    def s3(self):
        session = boto3.Session(self.s3_keys["AWS_ACCESS_KEY_ID"], self.s3_keys["AWS_SECRET_ACCESS_KEY"])
        return session.client("s3", "us-east-1", endpoint_url=self.settings["s3EndpointOutside"])

    def read(self, uri):
        bucket, _, key = uri.removeprefix("s3://").partition("/")
        return self.s3.get_object(Bucket=bucket, Key=key)["Body"].read()

    @contextlib.contextmanager
    def namespace(self):
        """Make a namespace for the block, which enforces the restricted Pod Security level and has the Secret s3."""
        name = f"test-{uuid.uuid4().hex[:8]}"
        path, labels = f"/api/v1/namespaces/{name}", {"pod-security.kubernetes.io/enforce": "restricted"}
        self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        try:
            self.send("POST", f"{path}/secrets", {"metadata": {"name": "s3"}, "stringData": self.s3_keys})
            eventually(lambda: self.get(f"{path}/serviceaccounts/default"), "the service account")
            yield name
        finally:
            self.send("DELETE", f"/apis/trainyard.dev/v1alpha1/namespaces/{name}/trainingjobs")
            self.send("DELETE", f"{path}/pods", {"gracePeriodSeconds": 1})
            eventually(lambda: not self.get(f"{path}/pods")["items"], "the pods to go")
            self.send("DELETE", path)

    def quota(self, namespace, name, **hard):
        """Make a ResourceQuota, wait until it is enforced, and return its path."""
        quotas = f"/api/v1/namespaces/{namespace}/resourcequotas"
        self.send("POST", quotas, {"metadata": {"name": name}, "spec": {"hard": hard}})
        eventually(lambda: self.get(f"{quotas}/{name}")["status"].get("used"), "the quota to count")
        return f"{quotas}/{name}"

    @contextlib.contextmanager
    def capacity(self, resource, count):
        """Make every node offer `count` of a resource that it does not have, within the block."""
        nodes = [f"/api/v1/nodes/{node['metadata']['name']}/status" for node in self.get("/api/v1/nodes")["items"]]

        def offer(amount):
            for node in nodes:
                amounts = {resource: str(amount)}
                self.send("PATCH", node, {"status": {"capacity": amounts, "allocatable": amounts}})

        offer(count)
        try:
            yield
        finally:
            offer(0)

    @contextlib.contextmanager
    def definition(self, api_version, kind):
        """Install a stand-in for another project's CRD within the block. The stand-in accepts any object."""
        (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        name, unapproved = f"{plural}.{group}", {"api-approved.kubernetes.io": "unapproved, for a test"}
        self.send("POST", CRDS, {"metadata": {"name": name, "annotations": unapproved}, "spec": spec})
        try:
            eventually(lambda: self.get(f"/apis/{api_version}/{plural}"), "the CRD to be served")
            yield
        finally:
            self.send("DELETE", f"{CRDS}/{name}")
            eventually(lambda: not self.get(f"{CRDS}/{name}"), "the CRD to go")

    def operator_pods(self):
        return self.get(f"{OPERATOR_PODS}?labelSelector=app.kubernetes.io/component=operator")["items"]

    def leader(self):
        """Wait until one operator leads, and return its pod."""

        def leading():
            pods = [pod for pod in self.operator_pods() if "trainyard.dev/leader" in pod["metadata"]["labels"]]
            running = len(pods) == 1 and "deletionTimestamp" not in pods[0]["metadata"]
            return running and self.metrics(pods[0]).get("trainyard_leader") and pods[0]

        return eventually(leading, "a leader")

    def is_ready(self, pod):
        """Ask an operator pod itself whether it is ready."""
        try:
            with self.open(f"{OPERATOR_PODS}/{pod['metadata']['name']}:8080/proxy/readyz", seconds=5):
                return True
        except OSError:
            return False

    def metrics(self, pod):
        """Return an operator pod's series by name and labels, or no series if the pod does not answer."""
        try:
            with self.open(f"{OPERATOR_PODS}/{pod['metadata']['name']}:8080/proxy/metrics", seconds=5) as page:
                samples = [line.rpartition(" ") for line in page.read().decode().splitlines() if line[0] != "#"]
        except OSError:
            return {}
        return {series: float(value) for series, _, value in samples}
