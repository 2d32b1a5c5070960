"""A cluster in miniature around the pure core: pods, agents, an API server that refuses stale writes, and a clock.

The operator sees only what has been delivered to it, which may be late, repeated or out of order.
"""

import itertools
from dataclasses import dataclass, field, replace

from trainyard.api.failure import Kind
from trainyard.api.job import Job
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.cluster.cache import Cache
from trainyard.controller.consistency.templates import to_look_up
from trainyard.controller.members import member_names
from trainyard.controller.observation import Observation, ReceivedReport, Refusal
from trainyard.controller.orders import orders_for
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.pods.pod_faults import pod_fault
from trainyard.controller.pods.state import PodState
from trainyard.controller.reconcile import reconcile
from trainyard.protocol.reports import Report
from trainyard.settings import Settings

SETTINGS = Settings(agent_image="operator", trainer_image="trainer", cuda_trainer_image="cuda")
EVICTED = pod_fault(Kind.DISRUPTION, "Evicted", "was evicted", graceful=True)
KILLED = pod_fault(Kind.SIGNAL, "ContainerKilled", "was killed by SIGKILL")


@dataclass
class Agent:
    attempt: int = 0
    state: str = "idle"
    terminating: bool = False
    failure: dict | None = None
    head: str | None = None
    powered: bool = True
    address: str = "10.0.0.1"
    sequence: int = 0
    more: dict = field(default_factory=dict)

    def report(self):
        self.sequence += 1
        told = ("sequence", "attempt", "state", "terminating", "failure", "head")
        fields = {name: getattr(self, name) for name in told}
        return Report.model_validate(fields | self.more | {"address": self.address})


class World:
    def __init__(self, **spec):
        self.now, self._versions = 1000.0, itertools.count(1)
        self.job = Job("job", "space", "uid", Spec.model_validate({"script": "a.py", "nodes": 2} | spec), Status())
        self.pods, self.agents, self.bodies = {}, {}, {}
        self.statuses, self.events, self.started = [], [], {}
        self.placements = {}
        """For each attempt, the node rank and the number of nodes that each of its pods was started with."""
        self.room, self.quota = None, None
        """How many pods the nodes have room for, and how many the namespace may have."""
        self.templates, self.deleted = {}, False
        self.rival_at = float("-inf")
        self.restart_operator()

    @property
    def status(self):
        return self.job.status

    @property
    def members(self):
        return member_names(self.job, self.status)

    def edit(self, **changes):
        spec = Spec.model_validate(self.job.own_spec.as_written() | changes)
        job = replace(self.job, spec=spec, unmerged=None, generation=self.job.generation + 1)
        self.job = replace(job, version=next(self._versions)).with_template()

    # The operator

    def restart_operator(self):
        self.cache, self.in_flight, self.reports = Cache(lambda pod: pod.job_uid, lambda _: None), [], {}
        self.seen_job, self.listening_since = self.job, self.now
        self.list_pods()

    def list_pods(self):
        for pod in self.pods.values():
            self.cache.put(pod)
        self.cache.keep_only(self.cache.all(), {pod.uid for pod in self.pods.values()}, next(self._versions))

    def deliver(self, message):
        kind, name, content = message
        if kind == "pod":
            self.cache.put(content)
        elif kind == "gone":
            self.cache.remove(content)
        elif name in member_names(self.seen_job, self.seen_job.status):
            uid, report = content
            old = self.reports.get(name)
            if self.cache.get(uid) and not (old and old.pod_uid == uid and old.report.sequence > report.sequence):
                self.reports[name] = ReceivedReport(report, uid, self.now)

    def plan(self, fresh=False, refusal=None):
        pods = {pod.name: pod for pod in self.cache.all()}
        seen = Observation(self.seen_job, SETTINGS, self.now, pods, dict(self.reports), self.listening_since, fresh)
        template = (name := to_look_up(self.seen_job)) and self.templates.get(name, f"There is no {name}.")
        return reconcile(replace(seen, rival_at=self.rival_at, refusal=refusal, template=template))

    def operate(self, write_fails=False, actions=None, refusal=None):
        """One pass. It gets through `actions` of its actions."""
        plan = self.plan(refusal=refusal)
        if plan.needs_fresh_pods:
            self.list_pods()
            plan = self.plan(fresh=True)
        if plan.status != self.seen_job.status:
            if write_fails or self.seen_job.version != self.job.version:
                self.seen_job = self.job
                return None
            stored = Status.model_validate(plan.status.to_json())
            self.seen_job = self.job = replace(self.job, status=stored, version=next(self._versions)).with_template()
            self.statuses.append(stored)
        self.events += plan.events
        self.deleted |= plan.actions.delete_job
        work = [(self._delete, removal) for removal in plan.actions.delete]
        work += [(self._end, pod) for pod in plan.actions.end] + [(self._create, pod) for pod in plan.actions.create]
        work += [(self._relabel, pair) for pair in plan.actions.relabel]
        for act, subject in work[:actions]:
            if act == self._create and self.quota is not None and len(self.pods) >= self.quota:
                assert not refusal, "the pass that learnt of a refusal created a pod"
                return self.operate(refusal=Refusal("exceeded quota", permanent=False))
            act(subject)
        return None

    def _relabel(self, pair):
        if pair[0].name in self.pods:
            self.cache.put(self.change(pair[0].name, node_rank=pair[1]))

    def _create(self, body):
        name = body["metadata"]["name"]
        if name not in self.pods:
            self.bodies[name] = body
            rank = body["metadata"]["labels"].get("trainyard.dev/node-rank")
            self.pods[name] = PodState(name, f"uid-{next(self._versions)}", self.job.uid, node_rank=rank and int(rank))
            self.cache.put(self.change(name))

    def _delete(self, removal):
        name = removal.pod.name
        if name in self.pods and (removal.grace_seconds == 0 or not self.pods[name].node):
            self.remove(name)
        elif name in self.pods:
            self.cache.put(self.evict(name, removal.grace_seconds))

    def _end(self, pod):
        if pod.name in self.pods:
            self.cache.put(self.change(pod.name, told_to_end=True))

    # The cluster

    def change(self, name, **changes):
        pod = self.pods[name] = replace(self.pods[name], version=next(self._versions), **changes)
        self.in_flight.append(("pod", name, pod))
        return pod

    def remove(self, name):
        self.agents.pop(name, None)
        self.in_flight.append(("gone", name, self.pods.pop(name).uid))

    def evict(self, name, grace=120):
        return self.change(name, deleting=True, due_at=self.now + grace, fault=EVICTED)

    def kubelet(self, name):
        """One step in the pod's life."""
        pod, agent = self.pods[name], self.agents.get(name)
        if agent and not agent.powered:
            return
        if self.room is not None and not (pod.node or pod.deleting):
            full = sum(bool(other.node and not other.released) for other in self.pods.values()) >= self.room
            if full != bool(pod.obstacle):
                pod = self.change(name, obstacle=Obstacle("Unschedulable", "no room") if full else None)
        if pod.deleting and (not agent or self.now >= pod.due_at):
            self.remove(name)
        elif agent and (pod.deleting or pod.told_to_end):
            agent.terminating = True
        elif not (agent or pod.ended or pod.obstacle):
            node = f"node{name.split('-')[1]}"
            self.change(name, node=node, scheduled_at=self.now, accepted=True, started_at=self.now)
            self.agents[name] = Agent()

    def exit(self, name, fault=KILLED):
        del self.agents[name]
        self.change(name, ended=True, released=True, fault=self.pods[name].fault or fault)

    def agent(self, name):
        """It takes the order, acts on it, and reports."""
        agent = self.agents.get(name)
        if not agent or not agent.powered:
            return
        order = orders_for(self.seen_job).get(name)
        if not order or order.action == "exit" or (agent.terminating and agent.state == "idle"):
            self.in_flight.append(("report", name, (self.pods[name].uid, agent.report())))
            self.exit(name, None if agent.state == "completed" else KILLED)
            return
        agent.head = order.head
        if agent.state == "running" and (agent.terminating or order.action == "stop" or order.attempt > agent.attempt):
            agent.state = "idle"
        if order.action in ("run", "stop") and order.attempt > agent.attempt:
            runs = order.action == "run" and not agent.terminating
            agent.attempt, agent.state, agent.failure, agent.more = (
                order.attempt,
                "running" if runs else "idle",
                None,
                {},
            )
            if runs:
                self.started.setdefault(order.attempt, []).append(name)
                self.placements.setdefault(order.attempt, {})[name] = order.node_rank, order.nodes
        self.in_flight.append(("report", name, (self.pods[name].uid, agent.report())))

    def fail(self, name, kind="Error", **more):
        agent = self.agents[name]
        agent.failure = agent.failure or {"kind": kind, "reason": kind, "summary": "failed", "rank": 0} | more

    def settle(self, seconds=0):
        """Everything works, and nothing is late, until nothing changes. Agents speak while the time passes."""
        for tick in [0] + [1] * seconds:
            self.now += tick
            for _ in range(50):
                before = (self.job, dict(self.pods), [replace(agent, sequence=0) for agent in self.agents.values()])
                for name in list(self.pods):
                    self.kubelet(name)
                    self.agent(name)
                self.flush()
                self.operate()
                if before == (self.job, self.pods, [replace(agent, sequence=0) for agent in self.agents.values()]):
                    break
            else:
                raise AssertionError(f"no rest: {self.status}")
        return self.status

    def flush(self):
        self.seen_job = self.job
        while self.in_flight:
            self.deliver(self.in_flight.pop(0))
