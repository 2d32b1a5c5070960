"""Starts a Ray node when the agent says how, and lives as long as the node does.

Ray is imported first, while the head is still starting.
"""

from __future__ import annotations

import contextlib
import glob
import importlib
import io
import os
import re
import signal
import socket
import sys
import threading
import time

from trainyard_agent import processes
from trainyard_agent.agent_socket import AgentSocket

OLDEST = (2, 52)  # with token authentication
ESSENTIAL = ("gcs_server", "raylet")
LOG_TAIL_BYTES = 65_536
_asked_to_leave = threading.Event()
"""A raylet exits with 0 when it is sent SIGTERM, and otherwise only when Ray's autoscaler has drained it."""


def _name(pid: int) -> str:
    try:
        with open(f"/proc/{pid}/comm") as file:
            return file.read().strip()
    except OSError:
        return ""


def _essential() -> dict[int, str]:
    return {pid: name for pid in processes.descendants() if (name := _name(pid)) in ESSENTIAL}


def _last_words(name: str, pid: int) -> str:
    """Return a process's last error from Ray's log, which is lost with the pod. Local nodes share the log's folder."""
    folder = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    errors: list[str] = []
    for path in glob.glob(f"{glob.escape(folder)}/ray/session_latest/logs/{name}*.out"):
        with contextlib.suppress(OSError), open(path, "rb") as log:
            log.seek(max(0, os.path.getsize(path) - LOG_TAIL_BYTES))
            errors += re.findall(rf" [CE] {pid} \d+\] \S+ \S+ +(.+)", log.read().decode(errors="replace"))
    return errors[-1].rpartition("Check failed: ")[2] if errors else ""


def _died(agent: AgentSocket, name: str, pid: int, status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    if code == 0 and "TRAINYARD_RAY_AUTOSCALED" in os.environ and not _asked_to_leave.is_set():
        return agent.fail("ScaledDown", "the autoscaler has drained this worker", retry=True, process="Ray")
    message = ": ".join(filter(None, [f"it exited with code {code}", _last_words(name, pid)]))
    return agent.fail("RayNodeDied", message, retry=True, code=code or 1, process=f"Ray's {name}")


def _watch_start(agent: AgentSocket, up: threading.Event) -> None:
    """Exit as soon as one of Ray's processes dies while starting. Ray would wait 30 s, and then blame a timeout."""
    while not up.wait(0.2):
        for pid, name in _essential().items():
            with contextlib.suppress(ChildProcessError):
                if (child := os.waitpid(pid, os.WNOHANG))[0]:
                    os._exit(_died(agent, name, *child))


def _await_head(host: str, port: int) -> None:
    """Wait until the head listens, polling faster than Ray does. The agent kills this process if the head changes."""
    while True:
        try:
            socket.create_connection((host, port), timeout=1).close()
            return
        except OSError:
            time.sleep(0.05)


def _home() -> str:
    """Return Ray's home folder. A local job has a separate one, so that nothing is left in the user's."""
    return os.environ.get("TRAINYARD_RAY_HOME") or os.path.expanduser("~")


def _write_bootstrap_config() -> None:
    """Write an empty bootstrap config. Without one, a head asks three clouds' metadata addresses where it runs."""
    with contextlib.suppress(FileExistsError), open(os.path.join(_home(), "ray_bootstrap_config.yaml"), "x") as file:
        file.write("{}\n")


def main() -> int:
    agent = AgentSocket()
    advice = (
        f"Use an image with ray[default] {OLDEST[0]}.{OLDEST[1]} or newer, or add that to pip with ray.cluster: Pods"
    )
    try:
        ray, scripts = importlib.import_module("ray"), importlib.import_module("ray.scripts.scripts")
    except ImportError as error:
        return agent.fail("RayMissing", f"{error}. {advice}")
    if tuple(map(int, ray.__version__.split(".")[:2])) < OLDEST:
        return agent.fail("RayMissing", f"Ray {ray.__version__} has no token authentication. {advice}")
    try:
        _write_bootstrap_config()
    except OSError as error:
        return agent.fail("CannotStart", f"Ray needs a writable HOME: {error}")

    request = agent.receive()
    if request["head"]:
        _await_head(*request["head"])
    else:
        os.environ["HOME"] = _home()
    os.environ.setdefault("RAY_START_HOOK", "trainyard_agent.ray.start_hook.adjust")
    up = threading.Event()
    watcher = threading.Thread(target=_watch_start, args=(agent, up), daemon=True)
    watcher.start()
    with contextlib.redirect_stdout(io.StringIO()):  # a page of advice for a terminal
        scripts.start.main(request["options"], standalone_mode=False)
    up.set()
    watcher.join()
    essential = _essential()

    def leave(*_: object) -> None:  # on SIGTERM a raylet tells the head, which otherwise takes 20 s to notice
        _asked_to_leave.set()
        for pid in (pid for pid, name in essential.items() if name == "raylet"):
            processes.send(pid, signal.SIGTERM)

    signal.signal(signal.SIGTERM, leave)
    agent.send("up")
    while (child := os.wait())[0] not in essential:
        pass
    return _died(agent, essential[child[0]], *child)


if __name__ == "__main__":
    code = main()
    sys.stdout.flush()
    os._exit(code)
