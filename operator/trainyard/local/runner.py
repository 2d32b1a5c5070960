"""The loop that stands in for the API server and the operator while one job runs locally."""

import contextlib
import select
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json, timestamp
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.client.manifests import admission
from trainyard.controller.observation import Observation
from trainyard.controller.orders import orders_for
from trainyard.controller.plan import Plan
from trainyard.controller.reconcile import reconcile
from trainyard.local import command_line, gpus, interruption
from trainyard.local.channel import Channel
from trainyard.local.container import Container
from trainyard.local.kubelet import Kubelet, LocalPod
from trainyard.local.ports import Ports
from trainyard.local.presence import Presence
from trainyard.local.spec import check_runnable, localized, settings_for
from trainyard.local.workspace import Workspace, mirror_home

POLL_SECONDS = 0.25
PAUSE_SECONDS = 5
"""A longer gap between passes means that this process was stopped or asleep, which is no agent's silence."""
STOPPED = "The job was interrupted. Run it again to go on from its last checkpoint, if it has one."

OnStatus = Callable[[Status], None]
OnEvent = Callable[[str, str, bool], None]
OnOutput = Callable[[int, bytes], None]


def run(manifest: Json, folder: Path | None, on_status: OnStatus, on_event: OnEvent, on_output: OnOutput) -> Status:
    """Run the job to its end, in `folder` or else the current folder, and return its last status.

    The callbacks are called on this thread. `on_status` gets each new status. `on_event` gets an Event's reason, its
    message and whether it is a warning. `on_output` gets a node rank and one line of that node's log, with its ending.

    Raise ValueError, before anything starts, if the job is invalid or cannot run here. Ctrl-C and SIGTERM suspend the
    job, and then raise KeyboardInterrupt and SystemExit.
    """
    job, folder = admission.admit(manifest), (folder or Path.cwd()).absolute()
    check_runnable(job.spec)
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder} to run in")
    with contextlib.ExitStack() as stack:
        runner = Runner(job, folder, stack)
        if runner.ignored:
            message = f"These have no effect locally: {', '.join(runner.ignored)}. "
            on_event(
                Reason.IGNORED_LOCALLY, message + "The job has your Python, variables, credentials and files.", True
            )
        with interruption.deferred(runner.interrupt):
            return runner.run(on_status, on_event, on_output)


class Runner:
    def __init__(self, job: Job, folder: Path, stack: contextlib.ExitStack) -> None:
        spec, self.ignored = localized(job.spec, folder)
        self._job, self._settings, self._gpus = replace(job, spec=spec), settings_for(spec), gpus.shares(spec)
        self._interrupted = False
        self._listening_since = self._last_pass_at = time.time()
        self._wake_reader, self._wake_writer = map(stack.enter_context, socket.socketpair())
        self._as_given, self._folders = job.spec, dict[str, Path]()
        self._pods: list[Json] = []
        # It closes last, so that whoever waits for the job's end finds its ports and its memory free.
        presence = stack.enter_context(contextlib.closing(Presence(job.name, self._describe, self.interrupt)))
        if spec.interactive and not presence.has_name:
            raise ValueError(f"a local job named {job.name} is running: choose another name")
        self._workspace = stack.enter_context(contextlib.closing(Workspace(spec)))
        self._directory = self._workspace.working_directory(job.spec, folder)
        self._ports = stack.enter_context(contextlib.closing(Ports()))
        self._channel = stack.enter_context(contextlib.closing(Channel(job.uid, self._wake)))
        self._kubelet = stack.enter_context(contextlib.closing(Kubelet(self._launch)))

    def interrupt(self) -> None:
        self._interrupted = True
        self._wake()

    def run(self, on_status: OnStatus, on_event: OnEvent, on_output: OnOutput) -> Status:
        while True:
            before = self._job.status
            if self._interrupted and not (self._job.spec.suspend or before.finished):
                self._job = replace(self._job, spec=self._job.spec.model_copy(update={"suspend": True}))
                grace = self._job.spec.timeouts.grace_seconds
                on_event(Reason.INTERRUPTED, f"The job has {grace} s to save and stop. Ctrl-C now kills it.", False)
            plan = self._pass()
            if plan.status.reason == Reason.INVALID_SPEC and not before.group:
                raise ValueError(plan.status.message)
            suspended = plan.status.phase == Phase.SUSPENDED
            status = plan.status.but(message=STOPPED) if suspended else plan.status
            if plan.status != before:
                on_status(status)
            for event in plan.events:
                on_event(event.reason, STOPPED if event.reason == Reason.SUSPENDED else event.message, event.warning)
            if (status.finished or suspended) and not self._kubelet.running:
                return status
            settled = plan.status == before and not (plan.actions.create or plan.actions.delete)
            self._relay(on_output, until=min(plan.wake_at or float("inf"), time.time() + POLL_SECONDS * settled))

    def _describe(self) -> Json:
        job = self._job
        identity = {"name": job.name, "namespace": job.namespace, "uid": job.uid, "generation": job.generation}
        metadata = identity | {"resourceVersion": "1", "creationTimestamp": timestamp(job.created)}
        spec = self._as_given.to_json() | {"suspend": job.spec.suspend}
        return {"job": {"metadata": metadata, "spec": spec, "status": job.status.to_json()}, "pods": self._pods}

    def _pass(self) -> Plan:
        now = time.time()
        if now > self._last_pass_at + PAUSE_SECONDS:
            self._listening_since = now
        self._last_pass_at = now
        self._kubelet.sync(now)
        reports, pods = self._channel.reports, self._kubelet.pods
        plan = reconcile(Observation(self._job, self._settings, now, pods, reports, self._listening_since, fresh=True))
        self._pods = [found | {"folder": str(self._folders[found["name"]])} for found in self._kubelet.listing]
        self._job = job = replace(self._job, status=plan.status)
        orders = {
            name: order.but(port=self._ports.rendezvous(order.attempt)) if order.port else order
            for name, order in orders_for(job).items()
        }
        self._channel.publish(orders, reports)
        self._kubelet.perform(plan.actions, now)
        return plan

    def _launch(self, pod: LocalPod) -> tuple[Container, Container | None]:
        """Start the pod's training container, and its uploader if it has one."""
        job, metadata, container = self._job, pod.body["metadata"], pod.body["spec"]["containers"][0]
        token = self._channel.issue_token(metadata["name"], metadata["uid"])
        folder = self._folders[metadata["name"]] = self._workspace.for_pod(pod.serial, token, self._directory)
        if job.spec.keeps_snapshots:
            self._workspace.give_memory(folder, pod.node_rank)
        if job.spec.uses_ray and pod.node_rank == 0:
            mirror_home(folder / "home")
        port = self._ports.ray_head() if job.spec.uses_ray else self._ports.rendezvous(job.status.attempt)
        share = command_line.PodShare(folder, self._channel.address, self._gpus[pod.node_rank], port)
        environment = command_line.environment_of(container, job, share) | {"PWD": str(self._directory)}
        argv = command_line.argv_of(container, job, share, environment)
        trainer = Container(argv, environment, self._directory, self._workspace.keepalive)
        for sidecar in pod.body["spec"].get("initContainers", []):
            if sidecar["name"] == names.UPLOADER:
                argv = command_line.uploader_argv(sidecar, share)
                return trainer, Container(argv, environment, self._directory, self._workspace.keepalive)
        return trainer, None

    def _relay(self, on_output: OnOutput, until: float) -> None:
        """Pass output on until there is a reason for another pass."""
        running = self._kubelet.running
        pipes = {pipe.fileno(): (rank, container, pipe) for rank, container in running for pipe in container.pipes}
        poll, news = select.poll(), False
        for descriptor in (self._wake_reader.fileno(), *pipes):
            poll.register(descriptor, select.POLLIN)
        while not news:
            for descriptor, _ in poll.poll(max(0, until - time.time()) * 1000):
                if descriptor in pipes:
                    node_rank, container, pipe = pipes[descriptor]
                    for line in container.read(pipe):
                        on_output(node_rank, line)
                    news |= pipe.closed
                else:
                    self._wake_reader.recv(4096)
                    news = True
            news |= time.time() >= until

    def _wake(self) -> None:
        with contextlib.suppress(OSError):
            self._wake_writer.send(b"\0", socket.MSG_DONTWAIT)
