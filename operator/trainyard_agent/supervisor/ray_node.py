"""Keeps this pod's Ray node running across attempts, and restarts it when the cluster gets a new head."""

from __future__ import annotations

import os
import select
import signal
from typing import Any

from trainyard_agent import processes
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.background_process import BackgroundProcess
from trainyard_agent.supervisor.launch import GCS_PORT, Launch, host_and_port
from trainyard_agent.supervisor.orders import Order

LEAVE_SECONDS = 3
HEAD_OPTIONS = ["--head", "--no-monitor", "--disable-usage-stats"]


class RayNode:
    def __init__(self, launch: Launch, redactor: Redactor) -> None:
        self._launch, self._redactor = launch, redactor
        self._process: BackgroundProcess | None = None
        self._head: str | None = None
        """The name of the head that this node was told to join, or to be."""
        self.up = False
        self.failure: dict[str, Any] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def head(self) -> str | None:
        return self._head if self.up else None

    @property
    def awaited(self) -> list[int]:
        return [self._process.socket.fileno()] if self._process and self._head and not self.up else []

    def notice(self, ended: dict[int, int]) -> None:
        if self._process and self._process.pid in ended:
            self.failure = self._process.failure(ended[self._process.pid] or 1, "Ray")
            self._process, self.up = None, False
        elif self._process and not self.up and self._process.has_sent("up"):
            self.up = True
            relay.say("Ray's head is up" if self._launch.role == "head" else "Joined the Ray cluster")

    def obey(self, order: Order) -> None:
        head, leads = order.head, self._launch.role == "head"
        if self._process and self._head and head != self._head and not leads and order.action != "exit":
            relay.say("Leaving the Ray cluster, whose head is gone")
            self._process.kill()
            self._process, self._head, self.up = None, None, False
        if not self._process and not self.failure:
            environment = self._launch.shared_environment()
            environment.pop("RAY_ADDRESS", None)
            self._process = BackgroundProcess(
                "trainyard_agent.ray.start_node", environment, self._redactor, self._launch.python
            )
        if self._process and head and not self._head:
            self._head, address = head, order.head_address
            self._store_token(order.ray_token)
            place = HEAD_OPTIONS if leads else [f"--address={host_and_port(address, GCS_PORT)}"]
            options = [*place, f"--node-ip-address={os.environ['TRAINYARD_POD_IP']}", *self._launch.ray]
            self._process.send({"options": options, "head": None if leads else [address, GCS_PORT]})

    def _store_token(self, token: str) -> None:
        if path := os.environ.get("RAY_AUTH_TOKEN_PATH"):
            self._redactor.learn({"RAY_AUTH_TOKEN": token})
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                file.write(token)

    def leave(self) -> None:
        if self._process and self.up:
            processes.send(self._process.pid, signal.SIGTERM)
            select.select([self._process.socket], [], [], LEAVE_SECONDS)
