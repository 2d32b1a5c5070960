"""A network namespace with nothing but loopback. Tests start Ray only there, whatever its settings promise."""

import contextlib
import os
import socket
import subprocess

import pytest

QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def quiet_ray(home):
    """Return the variables under which Ray and boto3 neither report nor ask cloud metadata addresses."""
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return inherited | QUIET_RAY | {"HOME": str(home)}


@contextlib.contextmanager
def closed_network():
    """Make the namespace, and yield the prefix that runs a command inside it."""
    root = os.geteuid() == 0
    unshare = ["unshare", "--net", *([] if root else ["--map-root-user"])]
    hold = ["sh", "-c", "ip link set lo up && echo ready && exec cat"]
    with subprocess.Popen([*unshare, *hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("cannot make a network namespace")
        yield ["nsenter", f"--target={holder.pid}", "--net", *([] if root else ["--user", "--preserve-credentials"])]


@contextlib.contextmanager
def silent_port(connects):
    """Yield a loopback port that never answers. Without `connects`, its queue is full, so even connecting hangs."""
    with socket.create_server(("127.0.0.1", 0), backlog=16 if connects else 0) as server, socket.socket() as filler:
        filler.connect(server.getsockname())
        yield server.getsockname()[1]
