"""A stand-in for the kubelet: it starts and stops a local job's pods, and writes their statuses."""

import itertools
import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace

from trainyard.api import names
from trainyard.api.model import Json, timestamp
from trainyard.controller.plan import Actions
from trainyard.controller.pods.state import PodState
from trainyard.local.container import Container


@dataclass(slots=True)
class LocalPod:
    """A Kubernetes pod's JSON, with the processes that run it here."""

    body: Json
    serial: int
    container: Container | None = None
    uploader: Container | None = None
    kill_at: float = math.inf

    @property
    def node_rank(self) -> int:
        return int(self.body["metadata"]["labels"][names.NODE_RANK_LABEL])

    @property
    def waiting(self) -> bool:
        return "containerStatuses" not in self.body["status"]

    def enter(self, phase: str, state: Json) -> None:
        self.body["status"] |= {"phase": phase, "containerStatuses": [{"name": names.CONTAINER, "state": state}]}

    def stop(self, grace_seconds: int | None, now: float) -> int:
        """Send SIGTERM once, set the time for SIGKILL, and return the grace period."""
        grace: int = self.body["spec"]["terminationGracePeriodSeconds"] if grace_seconds is None else grace_seconds
        if self.container and self.kill_at == math.inf:
            self.container.terminate()
        self.kill_at = min(self.kill_at, now + grace)
        return grace


class Kubelet:
    def __init__(self, launch: Callable[[LocalPod], tuple[Container, Container | None]]) -> None:
        self._launch, self._serials = launch, itertools.count()
        self._pods: dict[str, LocalPod] = {}

    @property
    def running(self) -> list[tuple[int, Container]]:
        """The running containers, each with its node rank."""
        pods = self._pods.values()
        return [(pod.node_rank, container) for pod in pods for container in (pod.container, pod.uploader) if container]

    @property
    def pods(self) -> dict[str, PodState]:
        """The pods by name. They name no node, so that the controller never tries to avoid this one."""
        return {name: replace(PodState.parse(pod.body), node=None) for name, pod in self._pods.items()}

    @property
    def listing(self) -> list[Json]:
        """The name, node rank and role of each pod whose training container runs and is to go on."""
        live = {name: pod for name, pod in self._pods.items() if pod.container and pod.kill_at == math.inf}
        return [
            {"name": name, "nodeRank": pod.node_rank, "role": pod.body["metadata"]["labels"][names.ROLE_LABEL]}
            for name, pod in sorted(live.items(), key=lambda item: item[1].node_rank)
        ]

    def perform(self, actions: Actions, now: float) -> None:
        for removal in actions.delete:
            pod = self._pods[removal.pod.name]
            grace = pod.stop(removal.grace_seconds, now)
            pod.body["metadata"] |= {"deletionTimestamp": timestamp(pod.kill_at), "deletionGracePeriodSeconds": grace}
        for ending in actions.end:
            self._pods[ending.name].stop(None, now)
            self._pods[ending.name].body["spec"]["activeDeadlineSeconds"] = 1
        for body in actions.create:
            identity = {"uid": str(uuid.uuid4()), "resourceVersion": "1", "creationTimestamp": timestamp(now)}
            stored = {
                "metadata": body["metadata"] | identity,
                "spec": body["spec"] | {"nodeName": "local"},
                "status": {"phase": "Pending", "startTime": timestamp(now)},
            }
            self._pods.setdefault(body["metadata"]["name"], LocalPod(stored, next(self._serials)))

    def sync(self, now: float) -> None:
        """Record the containers that have ended, drop deleted pods, and start those that can start."""
        for name, pod in list(self._pods.items()):
            if pod.container:
                self._follow(pod, pod.container, now)
            if pod.uploader and pod.uploader.exit_code is not None:
                pod.uploader = None
            if not (pod.container or pod.uploader) and "deletionTimestamp" in pod.body["metadata"]:
                del self._pods[name]
        taken = {node_rank for node_rank, _ in self.running}  # a predecessor still has the GPUs and the ports
        for pod in self._pods.values():
            if pod.waiting and pod.node_rank not in taken:
                self._start(pod, now)

    def close(self) -> None:
        for _, container in self.running:
            container.kill()
        for _, container in self.running:
            container.close()

    def _start(self, pod: LocalPod, now: float) -> None:
        try:
            pod.container, pod.uploader = self._launch(pod)
        except (OSError, ValueError) as error:
            pod.enter("Failed", {"terminated": {"reason": "StartError", "exitCode": 128, "message": str(error)}})
        else:
            pod.enter("Running", {"running": {"startedAt": timestamp(now)}})

    def _follow(self, pod: LocalPod, container: Container, now: float) -> None:
        if (code := container.exit_code) is None:
            if now >= pod.kill_at:
                container.kill()
            return
        started = pod.body["status"]["containerStatuses"][0]["state"]["running"]
        message = b"".join(container.last_lines).decode(errors="replace")
        end = started | {"exitCode": code, "finishedAt": timestamp(now), "message": message}
        pod.container = None
        if pod.uploader:
            pod.uploader.terminate()
        pod.enter("Failed" if code else "Succeeded", {"terminated": end})
