"""Receives on loopback the progress that transformers' KubeflowCallback posts, so it needs no Kubernetes rights."""

from __future__ import annotations

import hmac
import http.server
import json
import os
import secrets
import socketserver
import threading
import time
from collections.abc import Callable
from typing import Any

from trainyard_agent import reporting
from trainyard_agent.in_rank import status_file

MAX_BYTES = 64 * 1024
HOST = "127.0.0.1"


def apply(status: dict[str, Any], update: dict[str, Any]) -> dict[str, Any]:
    """Return the status after an update. The last one has no step, and Kubeflow's client sends only a percentage."""
    metrics = {str(metric["name"]): str(metric["value"]) for metric in update.get("metrics") or []}
    step, total = metrics.pop("current_step", None), metrics.pop("total_steps", status.get("totalSteps"))
    percent, eta = update.get("progressPercentage"), update.get("estimatedRemainingSeconds")
    if step is None and percent:
        total = total or 100
        step = str(int(total) * int(percent) // 100)
    shown = {**status["metrics"], **{name[: reporting.MAX_NAME]: _short(value) for name, value in metrics.items()}}
    if "train_loss" in shown:
        shown.setdefault("loss", shown["train_loss"])
    status = dict(status, metrics=dict(list(shown.items())[: reporting.MAX_METRICS]), at=time.time())
    status.update({key: int(value) for key, value in (("totalSteps", total), ("etaSeconds", eta)) if value is not None})
    if step is not None and int(step) != status.get("step"):
        reporting.set_step(status, int(step))
    return status


def _news(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """Return a record for the history. The callback repeats its last metrics at later steps, where they are untrue."""
    metrics = {name: text for name, text in after["metrics"].items() if before["metrics"].get(name) != text}
    return {"time": after["at"], "step": after.get("step"), "metrics": metrics}


def _short(value: str) -> str:
    try:
        return format(float(value), ".6g")
    except ValueError:
        return value[: reporting.MAX_NAME]


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Server
    timeout = 5

    def do_POST(self) -> None:
        self.send_response(self._take())
        self.send_header("Content-Length", "0")
        self.end_headers()

    def _take(self) -> int:
        try:
            if not 0 <= (length := int(self.headers.get("Content-Length", ""))) <= MAX_BYTES:
                return 413
            body = self.rfile.read(length)
            if not hmac.compare_digest(self.headers.get("Authorization", ""), f"Bearer {self.server.token}"):
                return 401
            update = json.loads(body)["trainerStatus"]
            before, self.server.status = self.server.status, apply(self.server.status, update)
            self.server.on_step(_news(before, self.server.status))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            return 400
        return 200

    def log_message(self, *_: Any) -> None:
        pass


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    status: dict[str, Any]

    def __init__(self, folder: str) -> None:
        super().__init__((HOST, 0), _Handler)
        self.token, self._token_path = secrets.token_hex(16), os.path.join(folder, "kubeflow-token")
        with open(os.open(self._token_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(self.token)
        self.on_step: Callable[[dict[str, Any]], None] = lambda record: None
        """Takes each update as a record of the job's history."""
        self.forget()
        threading.Thread(target=self.serve_forever, args=(3600,), daemon=True).start()

    def forget(self) -> None:
        self.status = {"rank": status_file.NO_RANK, "metrics": {}, "warnings": {}}

    def announce(self) -> None:
        """Put the server's address in the variables that the ranks inherit, unless the job sets an address itself."""
        if "KUBEFLOW_TRAINER_SERVER_URL" in os.environ:
            return
        os.environ["KUBEFLOW_TRAINER_SERVER_URL"] = f"http://{HOST}:{self.server_address[1]}/"
        os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"] = self._token_path
        if os.environ.get("http_proxy") or os.environ.get("HTTP_PROXY"):
            direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
            os.environ["no_proxy"] = f"{direct},{HOST}" if direct else HOST
