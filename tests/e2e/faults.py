"""Faults to inject into jobs, nodes and the operator, and a training loop to inject them into."""

import contextlib
import re
import subprocess

from tests.e2e.cluster import OPERATOR_NAMESPACE, OPERATOR_PODS, ROOT
from tests.e2e.job import script
from tests.e2e.sharing import disrupts
from tests.waiting import eventually

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{OPERATOR_NAMESPACE}/leases/trainyard"
NODES = ("node1", "node2")
CONTAINERD = ("ctr", "--namespace=k8s.io")
CONTROL_TRAFFIC = ("-p", "tcp", "-m", "multiport", "--ports", "6443,8443")
LOOP = """
import os, signal, sys, time, torch, torch.distributed as dist
from trainyard_agent import report

def leak(*_):
    hoard = [b"x" * 2**26 for _ in range(64)]

def fail(*_):
    raise RuntimeError("on request")

signal.signal(signal.SIGUSR1, fail)
signal.signal(signal.SIGUSR2, leak)
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # as Lightning and transformers do
attempt = int(os.environ["TRAINYARD_ATTEMPT"])
dist.init_process_group("gloo")
for step in range(1, 4 if attempt >= int(sys.argv[1]) else 10**9):
    dist.all_reduce(torch.ones(1))
    report(step=step)
    if step == 2:
        print(f"attempt {attempt} steps in process {os.getpid()}")
    time.sleep(0.02)
dist.barrier()
os._exit(0)
"""


def loop(last_attempt=2, **restart):
    """Return a spec whose two nodes all-reduce without end, and finish only in `last_attempt`."""
    return {"nodes": 2, "args": [str(last_attempt)], "restart": {"preload": ["torch"]} | restart, **script(LOOP)}


def stepping(job, attempt=1, node=1):
    """Wait until the node's rank steps in the attempt, and return its process id."""
    pattern = re.compile(rf"attempt {attempt} steps in process (\d+)")
    return eventually(lambda: pattern.search(job.log(node)), job.story)[1]


def send(job, signal, pid, node=1):
    job.exec(node, "sh", "-c", f"kill -{signal} {pid}")


def hack(*words):
    if words[0].startswith("stop-"):
        disrupts(f"hack/cluster {words[0]}")
    done = subprocess.run([ROOT / "hack/cluster", *words], capture_output=True, text=True)
    assert not done.returncode, f"hack/cluster {words[:6]}: {done.stderr}"
    return done.stdout


def on_node(name, *command):
    return hack("node-exec", name.removeprefix("node"), *command)


@contextlib.contextmanager
def dropping(node, *match, chains=("INPUT", "OUTPUT", "FORWARD")):
    """Make the node drop the packets that these iptables arguments match, within the block."""
    disrupts(f"dropping packets on {node}")
    for chain in chains:
        on_node(node, "iptables", "--wait", "-t", "mangle", "--insert", chain, *match, "-j", "DROP")
    try:
        yield
    finally:
        for chain in chains:
            on_node(node, "iptables", "--wait", "-t", "mangle", "--delete", chain, *match, "-j", "DROP")


def container_of(pod, name=None):
    states = pod["status"]["containerStatuses"] + pod["status"].get("initContainerStatuses", [])
    wanted = name or pod["spec"]["containers"][0]["name"]
    return next(state for state in states if state["name"] == wanted)["containerID"].partition("://")[2]


def kill_container(pod, signal="SIGKILL", name=None):
    """Signal the pod's container from its node, since nothing inside a container can SIGKILL its first process."""
    if pod["metadata"]["namespace"] == OPERATOR_NAMESPACE:
        disrupts(f"sending {signal} to the operator")
    on_node(pod["spec"]["nodeName"], *CONTAINERD, "tasks", "kill", f"--signal={signal}", container_of(pod, name))


def kill_sandbox(pod):
    node, its = pod["spec"]["nodeName"], f'labels."io.kubernetes.pod.uid"=={pod["metadata"]["uid"]}'
    sandbox = on_node(
        node, *CONTAINERD, "containers", "list", "--quiet", f'{its},labels."io.cri-containerd.kind"==sandbox'
    )
    on_node(node, *CONTAINERD, "tasks", "kill", "--signal=SIGKILL", sandbox.strip())


def evict(job, node=1):
    evict_pod(job.cluster, job.pod(node))


def evict_pod(cluster, pod):
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    return cluster.send("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)


def node_without_operator(cluster):
    """Return the node on which the operator's leader does not run."""
    return (set(NODES) - {cluster.leader()["spec"]["nodeName"]}).pop()


@contextlib.contextmanager
def powered_off(cluster, node):
    hack("stop-node", node.removeprefix("node"))
    try:
        yield
    finally:
        hack("start-node", node.removeprefix("node"))
        await_untainted(cluster, node)


@contextlib.contextmanager
def cut_off(cluster, node):
    """Cut the node off from the API server and the operator within the block, but not from S3."""
    try:
        with dropping(node, *CONTROL_TRAFFIC):
            yield
    finally:
        hack("start-node", node.removeprefix("node"))
        await_untainted(cluster, node)


def await_untainted(cluster, node):
    eventually(lambda: not cluster.get(f"/api/v1/nodes/{node}")["spec"].get("taints"), f"{node} to take pods")


@contextlib.contextmanager
def operator_away(cluster):
    """Kill the leader without warning, and remove the standby. New replicas start at the end of the block."""
    scale = f"/apis/apps/v1/namespaces/{OPERATOR_NAMESPACE}/deployments/trainyard/scale"
    replicas = cluster.get(scale)["spec"]["replicas"]
    kill_container(cluster.leader())
    cluster.send("PATCH", scale, {"spec": {"replicas": 0}})
    try:
        eventually(lambda: all("deletionTimestamp" in p["metadata"] for p in cluster.operator_pods()), "its deletion")
        cluster.send("DELETE", OPERATOR_PODS, {"gracePeriodSeconds": 1})
        eventually(lambda: not cluster.operator_pods(), "the operator to go")
        yield
    finally:
        cluster.send("DELETE", LEASE)  # or the next leader would wait for the Lease to expire
        cluster.send("PATCH", scale, {"spec": {"replicas": replicas}})
        cluster.leader()


@contextlib.contextmanager
def calls_out():
    """Drop the packets that pods send to addresses outside the cluster, and yield a function that counts them."""
    outbound = ["-s", "10.244.0.0/16", "!", "-d", "10.0.0.0/8"]
    if hack("kind").strip() == "kind":
        outbound += ["-m", "iprange", "!", "--dst-range", "172.16.0.0-172.31.255.255"]  # S3 is on Docker's network

    def count():
        words = ["iptables", "-t", "mangle", "--list", "FORWARD", "1", "--verbose", "--exact", "--numeric"]
        return sum(int(on_node(node, *words).split()[0]) for node in NODES)

    with contextlib.ExitStack() as stack:
        for node in NODES:
            stack.enter_context(dropping(node, *outbound, chains=["FORWARD"]))
        yield count
