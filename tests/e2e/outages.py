"""Outages of the operator, for tests and benchmarks. Each block begins once its fault has been injected."""

import contextlib
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
import urllib.parse
from pathlib import Path

from tests.e2e import faults
from tests.e2e.cluster import OPERATOR_NAMESPACE, OPERATOR_PODS, ROOT, kubectl
from tests.e2e.sharing import disrupts
from tests.waiting import eventually

API_AWAY_SECONDS = 60


def settled(cluster):
    """Wait until every replica is of the current version and ready, and return the leader."""
    kubectl("rollout", "status", "deployment/trainyard", "-n", OPERATOR_NAMESPACE, "--timeout=300s")
    eventually(lambda: not any("deletionTimestamp" in p["metadata"] for p in cluster.operator_pods()), "old pods to go")
    # After a node's power has returned, its pods' statuses say Ready for a while before they are.
    eventually(lambda: all(map(cluster.is_ready, cluster.operator_pods())), "every replica to answer")
    return cluster.leader()


def helm(*words, namespace=OPERATOR_NAMESPACE, given=None):
    disrupts(f"helm {words[0]}")
    done = subprocess.run(["helm", *map(str, words), "-n", namespace], input=given, capture_output=True, text=True)
    assert done.returncode == 0, f"helm {words[0]}: {done.stdout}{done.stderr}"
    return done.stdout


@contextlib.contextmanager
def upgraded(cluster, *values, chart=ROOT / "charts/trainyard"):
    try:
        helm("upgrade", "trainyard", chart, "--reuse-values", *(f"--set-json={value}" for value in values))
        settled(cluster)
        yield
    finally:
        helm("rollback", "trainyard")
        settled(cluster)


@contextlib.contextmanager
def leader_deleted(cluster):
    cluster.send("DELETE", f"{OPERATOR_PODS}/{cluster.leader()['metadata']['name']}")
    yield


@contextlib.contextmanager
def leader_killed(cluster):
    faults.kill_container(cluster.leader())
    yield


@contextlib.contextmanager
def leader_frozen(cluster):
    """Freeze the leader. As on a dead node, it keeps its Lease, connections and readiness, and answers nothing."""
    leader = cluster.leader()
    faults.kill_container(leader, "SIGSTOP")
    try:
        yield
    finally:
        running = faults.on_node(leader["spec"]["nodeName"], *faults.CONTAINERD, "tasks", "list", "--quiet").split()
        if faults.container_of(leader) in running:  # after a while, its liveness probe has it killed
            faults.kill_container(leader, "SIGCONT")


@contextlib.contextmanager
def api_away(cluster):
    faults.hack("stop-api")
    try:
        time.sleep(API_AWAY_SECONDS)  # the fault itself
    finally:
        faults.hack("start-api")
    yield


@contextlib.contextmanager
def new_chart(cluster):
    """Upgrade to a chart with a new column in the CRD, and with certificates that last for seconds."""
    with tempfile.TemporaryDirectory() as folder:
        chart = Path(shutil.copytree(ROOT / "charts/trainyard", f"{folder}/trainyard"))
        crd = chart / "templates/crd.yaml"
        crd.write_text(crd.read_text().replace("name: ETA", "name: Left"))
        with upgraded(cluster, "channel.certificateSeconds=10", chart=chart):
            yield


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        era = self.server.era
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            while era == self.server.era:
                for source in select.select(list(peers), [], [], 0.1)[0]:
                    if not (data := source.recv(65536)):
                        return
                    peers[source].sendall(data)
            while self.request.recv(65536):
                pass


@contextlib.contextmanager
def black_hole(cluster):
    """Silence the operator's open connections to the API server for good, as when a NAT forgets them."""
    server = urllib.parse.urlsplit(
        kubectl("config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}")
    )
    with socketserver.ThreadingTCPServer((server.hostname, 0), _Relay) as proxy:
        proxy.target, proxy.era, proxy.daemon_threads = (server.hostname, server.port), 0, True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = zip(("HOST", "PORT"), proxy.server_address, strict=True)
        variables = ", ".join(f'{{"name": "KUBERNETES_SERVICE_{name}", "value": "{value}"}}' for name, value in address)
        try:
            with upgraded(cluster, f"extraEnv=[{variables}]"):
                proxy.era += 1
                yield
        finally:
            proxy.shutdown()


@contextlib.contextmanager
def throttled(cluster):
    """Within the block, the API server serves one of the operator's requests at a time, and gives the others 429."""
    root, named = "/apis/flowcontrol.apiserver.k8s.io/v1", {"metadata": {"name": "trainyard-test"}}
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    account = {"kind": "ServiceAccount", "serviceAccount": {"namespace": OPERATOR_NAMESPACE, "name": "trainyard"}}
    requests = {"verbs": ["*"], "apiGroups": ["", "trainyard.dev"], "resources": ["*"], "namespaces": ["*"]}
    specs = {
        "prioritylevelconfigurations": {"type": "Limited", "limited": limited},
        "flowschemas": {
            "priorityLevelConfiguration": named["metadata"],
            "matchingPrecedence": 50,
            "rules": [{"subjects": [account], "resourceRules": [requests | {"clusterScope": True}]}],
        },
    }
    with contextlib.ExitStack() as stack:
        for plural, spec in specs.items():
            cluster.send("POST", f"{root}/{plural}", named | {"spec": spec})
            stack.callback(cluster.send, "DELETE", f"{root}/{plural}/trainyard-test")
        yield
