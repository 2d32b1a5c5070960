"""A real NameNode and DataNode on loopback, with permissions on. One pair serves the whole test run."""

import atexit
import functools
import os
import shutil
import subprocess
import threading
import uuid
from pathlib import Path

import hdfs_native
import pytest

from tests.storage.minio_server import free_port

NODE = Path(__file__).parents[2] / "hack" / "lib" / "hdfs-node"
USER = "research"
READY = {"namenode": "NameNode RPC up", "datanode": "Successfully sent block report"}


@functools.cache
def start(base):
    """Start the servers once. A session fixture would not do, since each conftest that imports one gets a copy."""
    folder, port = base / "hdfs", str(free_port())
    subprocess.run([NODE, "format", folder, "127.0.0.1", port], check=True, capture_output=True)
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    servers = {name: subprocess.Popen([NODE, name, folder], **output) for name in READY}
    for server in servers.values():
        atexit.register(server.wait)
        atexit.register(server.kill)
    for name, server in servers.items():
        assert any(READY[name] in line for line in server.stdout), f"the {name} ended before it was ready"
        threading.Thread(target=server.stdout.read, daemon=True).start()  # a full pipe would stop the server
    return f"hdfs://127.0.0.1:{port}"


@pytest.fixture
def hdfs(isolated, tmp_path_factory, monkeypatch):
    """The URI of an empty folder that only USER may write, with the environment set to be that user."""
    if not shutil.which("hadoop-java"):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("hadoop-java is not on PATH: run hack/cluster install-hdfs")
    root, path = start(tmp_path_factory.getbasetemp()), f"/test-{uuid.uuid4().hex[:8]}"
    superuser = hdfs_native.Client(root)
    superuser.mkdirs(path)
    superuser.set_owner(path, USER, USER)
    monkeypatch.setenv("HADOOP_USER_NAME", USER)
    return root + path
