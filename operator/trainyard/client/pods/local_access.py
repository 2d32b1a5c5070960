"""Reaches a job that runs on this machine, by its name.

The job's runner answers on an abstract Unix socket, which leaves nothing behind when the runner dies. Each side talks
only to its own user. local/presence.py is the other end.
"""

import contextlib
import io
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.client.errors import NotFound, TrainyardError, Unreachable
from trainyard.client.pods.access import Access, bridge
from trainyard.client.records import Pod, parse_job

SHOW, AWAIT_END, STOP = b"?", b".", b"!"
"""The requests. The runner answers the first at once, and the others when the job has ended."""


def address_of(name: str) -> str:
    return f"\0trainyard-{os.getuid()}-{name}"


def is_own_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    return bool(struct.unpack("3i", credentials)[1] == os.getuid())


class LocalAccess(Access):
    def __init__(self, name: str) -> None:
        if sys.platform != "linux":
            raise TrainyardError(f"a local job needs Linux, and this is {sys.platform}: use a cluster")
        self.name, self._ending = name, self._request(name, AWAIT_END)
        self._last: Json = {}
        self._uid = self._shown()["job"]["metadata"]["uid"]

    @classmethod
    def start(cls, manifest: Json, folder: Path) -> "LocalAccess":
        """Start a job in a process of its own, which outlives this one."""
        words = [sys.executable, "-P", "-m", "trainyard.local.background"]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        runner = subprocess.Popen(words, cwd=folder, start_new_session=True, text=True, **pipes)
        threading.Thread(target=runner.wait, daemon=True).start()
        assert runner.stdin
        assert runner.stdout
        with runner.stdin, runner.stdout:
            print(json.dumps(manifest), file=runner.stdin, flush=True)
            if (said := runner.stdout.readline()) != "started\n":
                raise TrainyardError((said + runner.stdout.read()).strip().rpartition("\n")[2])
            return cls(manifest["metadata"]["name"])

    def job(self) -> Job:
        return parse_job(self._shown()["job"])

    def pods(self) -> list[Pod]:
        return [
            Pod(pod["name"], pod["nodeRank"], pod["role"], None, "Running", True, False)
            for pod in self._shown()["pods"]
        ]

    def open(self, pod: str) -> io.RawIOBase:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = subprocess.Popen(
                self._bridge(pod),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            threading.Thread(target=process.wait, daemon=True).start()
            return _Stream(ours.dup())

    def join(self, pod: str, words: list[str], tty: bool) -> int:
        with subprocess.Popen(self._bridge(pod) + words) as process:
            before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command
            try:
                return code if (code := process.wait()) >= 0 else 128 - code
            finally:
                signal.signal(signal.SIGINT, before)

    def end(self) -> None:
        """Make the job save and stop, and wait until it has."""
        with contextlib.suppress(NotFound):
            _answer(self._request(self.name, STOP))

    def __del__(self) -> None:
        if ending := getattr(self, "_ending", None):
            ending.close()

    def _bridge(self, pod: str) -> list[str]:
        root = next((found["folder"] for found in self._shown()["pods"] if found["name"] == pod), None)
        if not root or not os.path.exists(bridge(root)[0]):
            raise Unreachable(f"{pod} is not running")
        return bridge(root)

    def _shown(self) -> Json:
        """Return the job and its pods. Once the runner has gone, that is its last word."""
        if not self._last:
            with contextlib.suppress(NotFound):
                shown = _answer(self._request(self.name, SHOW))
                if shown and getattr(self, "_uid", None) in (None, shown["job"]["metadata"]["uid"]):
                    return shown
            self._last = _answer(self._ending)
        if not self._last:
            raise NotFound(f"the process that ran {self.name} has been killed")
        return self._last

    @staticmethod
    def _request(name: str, request: bytes) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(OSError):
            connection.connect(address_of(name))
            if is_own_user(connection):
                connection.sendall(request)
                return connection
        connection.close()
        raise NotFound(f"no local job named {name} is running")


def _answer(connection: socket.socket) -> Json:
    with contextlib.suppress(OSError, ValueError), connection, connection.makefile("rb") as file:
        return dict(json.load(file))
    return {}


class _Stream(socket.SocketIO):
    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection, "rwb")
        self._connection = connection

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)  # which wakes a thread that reads
        super().close()
        self._connection.close()
