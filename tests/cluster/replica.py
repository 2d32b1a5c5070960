"""The operator's parts against a real API server, with the test in the place of the watches, kubelets and agents."""

import asyncio
import contextlib
import time

import pytest
import uvloop

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import timestamp
from trainyard.cluster import lists
from trainyard.cluster.client import JOBS, PODS, Client
from trainyard.cluster.connection import resource_of
from trainyard.cluster.state import State
from trainyard.cluster.worker import Workers
from trainyard.protocol.reports import Report
from trainyard.settings import Settings

FAILURE = {"kind": "Error", "reason": "Exception", "summary": "raised an exception", "rank": 0}


class RecordingClient(Client):
    """A client that notes each request, such as "PUT trainingjobs/status", before it sends it."""

    def __init__(self, connection):
        super().__init__(connection, lambda: self.holds_lease, seconds=120)
        self.sent, self.holds_lease = [], True

    async def request_bytes(self, method, path, body, accept, query):
        self.sent.append(f"{method} {resource_of(path)}" + " (versions)" * ("protobuf" in accept))
        return await super().request_bytes(method, path, body, accept, query)


class Replica:
    """One operator with a namespace of its own and one job. Its event loop turns only within `run`."""

    def __init__(self, api, runner):
        self.api, self.namespace, self.run, self._loop = api, api.new_namespace(), runner.run, runner.get_loop()
        images = {"agent_image": "operator", "trainer_image": "trainer", "cuda_trainer_image": "cuda"}
        self.settings = Settings(watch_namespaces=[self.namespace], channel_port=0, **images)
        self.job_path, self.state, self._sequence = JOBS.path(self.namespace, "job"), State(), 0
        self.client, self.term = self.run(self._connect()), contextlib.ExitStack()
        self.workers = Workers(self.client, self.state, self.settings)
        self.term.enter_context(self.state.term())

    async def _connect(self):
        return RecordingClient(self.api.connection())

    def start(self, coroutine):
        return self._loop.create_task(coroutine)

    def until(self, condition):
        async def wait():
            async with asyncio.timeout(90):
                while not (value := condition()):
                    await asyncio.sleep(0.01)
            return value

        return self.run(wait())

    def submit(self, **spec):
        spec = {"nodes": 2, "script": "train.py", "image": "never-pulled"} | spec
        body = {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": "job"}, "spec": spec}
        self.api.send("POST", JOBS.path(self.namespace), body)
        self.catch_up()

    def catch_up(self):
        """Bring the cache up to date, as the watches would."""
        self.run(lists.relist_all(self.client, self.state, self.settings))

    def reconcile(self):
        """Make one pass over the job as the cache has it, and return the requests of that pass."""
        self.client.sent.clear()
        self.run(self.workers.reconcile_job(self.job, self.job_state))
        return list(self.client.sent)

    @property
    def job(self):
        (job,) = self.state.jobs.all()
        return job

    @property
    def job_state(self):
        return self.state.job_states[self.job.uid]

    @property
    def members(self):
        return list(self.job_state.mailbox.orders)

    @property
    def status(self):
        """The status that the API server has stored."""
        return Job.parse(self.api.send("GET", self.job_path)).status

    def stored(self, plural):
        listing = self.api.send("GET", f"/api/v1/namespaces/{self.namespace}/{plural}")
        return {item["metadata"]["name"]: item for item in listing["items"]}

    def start_pods(self):
        """Bind each pod to a node, and write the status that its kubelet would."""
        now = timestamp(time.time())
        container = {"name": names.CONTAINER, "state": {"running": {"startedAt": now}}}
        status = {"phase": "Running", "startTime": now, "containerStatuses": [container]}
        for name in self.members:
            binding = {"metadata": {"name": name}, "target": {"name": "node"}}
            self.api.send("POST", PODS.path(self.namespace, name, "binding"), binding)
            self.api.send("PATCH", PODS.path(self.namespace, name, "status"), {"status": status})
        self.catch_up()

    def report(self, *members, **fields):
        """Put a report of these members, or of all, straight into the job's mailbox."""

        async def deliver():
            for name in members or self.members:
                self.job_state.mailbox.receive(name, self.state.pods_of(self.job)[name].uid, report)

        self._sequence += 1
        report = Report.model_validate({"sequence": self._sequence, "address": "10.0.0.1"} | fields)
        self.run(deliver())

    def train(self, **spec):
        """Submit the job and take it to Running."""
        self.submit(**spec)
        self.reconcile()
        self.start_pods()
        self.report()
        self.reconcile()
        self.report(attempt=1, state="running")
        self.reconcile()
        assert self.status.phase == "Running"


@pytest.fixture
def replica(api_server):
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        replica = Replica(api_server, runner)
        with replica.term:
            yield replica
        runner.run(replica.client._session.close())
