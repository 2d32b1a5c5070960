"""The faults of a soak. The seed fixes their kinds, pauses and lengths, and the draws that choose among the targets."""

import contextlib
import random
import threading
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from tests.e2e import faults
from tests.e2e.cluster import OPERATOR_PODS
from tests.e2e.job import FINISHED, Job
from tests.soak.recording import BROKEN, started

VICTIM = Path(__file__).with_name("victim.py").read_text()
UPLOADER = "trainyard-upload"
MEAN_PAUSE_SECONDS = 2.5
ON_THE_HEELS = 0.25
"""The share of faults that come within a second of the one before, and aim at the same job.
Only these faults may hit a job that is starting or restarting."""
TARGET_SECONDS = 6
"""For how long a fault waits for something to hit."""


class Draw(NamedTuple):
    kind: str
    pause: float
    seconds: float
    early: bool
    job: int
    target: int


class NoTarget(Exception):
    pass


class Chaos:
    """Injects faults. Each is a context manager that yields what it hit, and ends the fault at its exit."""

    def __init__(self, cluster, namespace, recording):
        self._cluster, self._namespace, self._recording = cluster, namespace, recording
        self._busy, self._lock, self._threads = set(), threading.Lock(), []
        self.delivered, self.spare_leader = 0, False

    def run(self, seed, goes_on):
        try:
            for draw in draws(seed):
                time.sleep(draw.pause)  # the schedule itself
                if not goes_on():
                    return
                self._threads.append(threading.Thread(target=self._deliver, args=(draw,)))
                self._threads[-1].start()
        finally:
            for thread in self._threads:
                thread.join()

    def upgrade(self, upgrade):
        """Upgrade the chart. Faults of jobs and of S3 go on meanwhile, and those that would break Helm wait."""
        with contextlib.ExitStack() as stack:
            for what in ("nodes", "api", "operator"):
                insist(lambda: stack.enter_context(self._alone(what)), NoTarget)  # noqa: B023
            began = time.time()
            insist(upgrade)
        print("     upgraded", flush=True)
        self._recording.write("fault", fault="upgrade", began=began)

    def _deliver(self, draw):
        give_up = time.monotonic() + TARGET_SECONDS
        with contextlib.ExitStack() as stack:
            while True:
                began = time.time()
                try:
                    hit = stack.enter_context(KINDS[draw.kind].fault(self, draw))
                    break
                except (NoTarget, *BROKEN):
                    if time.monotonic() > give_up:
                        return
                    time.sleep(0.5)
            with self._lock:
                self.delivered += 1
                print(f"{self.delivered:4} {draw.kind:<16} {draw.seconds:3.0f} s ", *hit.values(), flush=True)
            stack.callback(time.sleep, draw.seconds)
        self._recording.write("fault", fault=draw.kind, began=began, **hit)

    @contextlib.contextmanager
    def _alone(self, what):
        with self._lock:
            if what in self._busy:
                raise NoTarget
            self._busy.add(what)
        try:
            yield
        finally:
            self._busy.remove(what)

    def _pod(self, draw, suits=lambda job: True):
        """Choose a running pod of an unfinished job. Every job has the same chance, whatever its size."""
        by_job = {}
        for _, pod in sorted(self._recording.pods.copy().items()):
            job = self._recording.jobs.get(pod["metadata"]["labels"]["trainyard.dev/job"], {})
            running = (
                pod["status"]["phase"] == "Running" and started(pod) and "deletionTimestamp" not in pod["metadata"]
            )
            phase = job.get("status", {}).get("phase")
            if running and (phase == "Running" or (draw.early and phase and phase not in FINISHED)) and suits(job):
                by_job.setdefault(job["metadata"]["name"], []).append(pod)
        pod = _chosen(_chosen(list(by_job.values()), draw.job), draw.target)
        return pod, {"job": pod["metadata"]["labels"]["trainyard.dev/job"], "pod": pod["metadata"]["name"]}

    def _leader(self):
        pods = self._recording.operators.copy().values()
        staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return _chosen([pod for pod in staying if "trainyard.dev/leader" in pod["metadata"]["labels"]], 0)

    def _node(self, draw):
        spared = self._leader()["spec"]["nodeName"] if self.spare_leader else None
        return _chosen([node for node in faults.NODES if node != spared], draw.target)

    def _signal(self, draw, signal, whom):
        pod, hit = self._pod(draw)
        return pod, hit | {"process": _inside(pod, "python3", "-IS", "-c", VICTIM, signal, whom, str(draw.target))}

    @contextlib.contextmanager
    def kill_rank(self, draw):
        yield self._signal(draw, "SIGKILL", "rank")[1]

    @contextlib.contextmanager
    def kill_helper(self, draw):
        """Kill a warm parent, or one of Ray's own processes."""
        yield self._signal(draw, "SIGKILL", "helper")[1]

    @contextlib.contextmanager
    def freeze_rank(self, draw):
        pod, hit = self._signal(draw, "SIGSTOP", "rank")
        yield hit
        with contextlib.suppress(*BROKEN):  # the agent has usually killed the rank by now
            _inside(pod, "sh", "-c", f"kill -CONT {hit['process'].split()[0]}")

    @contextlib.contextmanager
    def kill_agent(self, draw):
        pod, hit = self._pod(draw)
        faults.kill_container(pod)
        yield hit

    @contextlib.contextmanager
    def kill_uploader(self, draw):
        pod, hit = self._pod(draw)
        states = {state["name"]: state for state in pod["status"].get("initContainerStatuses", [])}
        if "running" not in states.get(UPLOADER, {}).get("state", {}) or states[UPLOADER]["restartCount"]:
            raise NoTarget  # the kubelet's back-off doubles each time
        faults.kill_container(pod, name=UPLOADER)
        yield hit

    @contextlib.contextmanager
    def resize(self, draw):
        name = self._pod(draw, lambda job: "elastic" in job["spec"])[1]["job"]
        nodes = _chosen(sorted({1, 2, 3} - {self._recording.jobs[name]["spec"]["nodes"]}), draw.target)
        Job(self._cluster, self._namespace, name).edit(nodes=nodes)
        yield {"job": name, "nodes": nodes}

    @contextlib.contextmanager
    def evict(self, draw):
        pod, hit = self._pod(draw)
        if not faults.evict_pod(self._cluster, pod):
            raise NoTarget
        yield hit

    @contextlib.contextmanager
    def suspend(self, draw):
        job = Job(self._cluster, self._namespace, self._pod(draw)[1]["job"])
        with self._alone(job.name):
            job.edit(suspend=True)
            yield {"job": job.name}
            insist(lambda: job.edit(suspend=False))

    @contextlib.contextmanager
    def power_off(self, draw):
        node = self._node(draw)
        with self._alone("nodes"):
            faults.hack("stop-node", node[-1])
            yield {"node": node}
            insist(lambda: faults.hack("start-node", node[-1]))

    @contextlib.contextmanager
    def partition(self, draw):
        """Cut a node off from the API server and the operator only, or from everything."""
        node, whole = self._node(draw), draw.job % 2
        with self._alone("nodes"), faults.dropping(node, *(() if whole else faults.CONTROL_TRAFFIC)):
            yield {"node": node, "from": "everything" if whole else "control"}

    @contextlib.contextmanager
    def _outage(self, server):
        with self._alone(server):
            faults.hack(f"stop-{server}")
            yield {}
            insist(lambda: faults.hack(f"start-{server}"))

    def s3_outage(self, _):
        return self._outage("s3")

    def api_restart(self, _):
        return self._outage("api")

    @contextlib.contextmanager
    def operator_restart(self, draw):
        """Kill or delete the leader. A pod is killed only once, because the kubelet's back-off doubles each time."""
        if self.spare_leader:
            raise NoTarget
        leader = self._leader()
        name, fresh = leader["metadata"]["name"], not leader["status"]["containerStatuses"][0]["restartCount"]
        with self._alone("operator"):
            if fresh and draw.target % 3:
                faults.kill_container(leader)
                yield {"operator": name, "by": "kill"}
            else:
                self._cluster.send("DELETE", f"{OPERATOR_PODS}/{name}")
                yield {"operator": name, "by": "deletion"}


class Kind(NamedTuple):
    fault: object
    weight: float
    seconds: tuple[float, float] = (0, 0)


KINDS = {
    "kill-rank": Kind(Chaos.kill_rank, 34),
    "kill-helper": Kind(Chaos.kill_helper, 5),
    "freeze-rank": Kind(Chaos.freeze_rank, 10, (2, 30)),
    "kill-agent": Kind(Chaos.kill_agent, 9),
    "kill-uploader": Kind(Chaos.kill_uploader, 6),
    "resize": Kind(Chaos.resize, 12),
    "evict": Kind(Chaos.evict, 11),
    "suspend": Kind(Chaos.suspend, 7, (0, 20)),
    "power-off": Kind(Chaos.power_off, 2, (3, 40)),
    "partition": Kind(Chaos.partition, 2, (5, 40)),
    "s3-outage": Kind(Chaos.s3_outage, 4, (1, 20)),
    "api-restart": Kind(Chaos.api_restart, 1.3, (0, 8)),
    "operator-restart": Kind(Chaos.operator_restart, 9),
}


def draws(seed):
    chance, job = random.Random(seed), 0
    while True:
        [kind] = chance.choices(list(KINDS), [kind.weight for kind in KINDS.values()])
        if follows := chance.random() < ON_THE_HEELS:
            pause = chance.random()
        else:
            pause, job = chance.expovariate((1 - ON_THE_HEELS) / MEAN_PAUSE_SECONDS), chance.randrange(10**6)
        yield Draw(kind, pause, chance.uniform(*KINDS[kind].seconds), follows, job, chance.randrange(10**6))


def insist(action, *errors, seconds=400):
    """Retry the action until it succeeds, since other faults may break it meanwhile."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except (*BROKEN, *errors):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _chosen(candidates, number):
    if not candidates:
        raise NoTarget
    return candidates[number % len(candidates)]


def _inside(pod, *command):
    """Run the command in the pod through the node's container runtime, which needs no API server."""
    task = ("tasks", "exec", f"--exec-id={uuid.uuid4().hex}", faults.container_of(pod))
    return faults.on_node(pod["spec"]["nodeName"], *faults.CONTAINERD, *task, *command).strip()
