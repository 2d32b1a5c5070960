"""A real MinIO on loopback, and an environment that can reach nothing else."""

import contextlib
import json
import os
import random
import shutil
import socket
import subprocess
import threading
import uuid

import boto3
import pytest

from trainyard_checkpoint.storage import retries
from trainyard_checkpoint.storage.s3_client import connection

KEY_ID, SECRET_KEY = "test-key-id", "test-secret-key"


def free_port():
    """Return a free port below the range from which connections get theirs, so that none takes it before its use."""
    for port in random.SystemRandom().sample(range(15000, 29000), 100):
        with contextlib.suppress(OSError), socket.socket() as listener:
            listener.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


class Minio:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.s3 = self._client("s3")

    def temporary_keys(self, *actions):
        """Keys that allow only these actions, named as in a Secret."""
        statement = {"Effect": "Allow", "Action": actions, "Resource": ["arn:aws:s3:::*"]}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        role = {"RoleArn": "arn:aws:iam::000000000000:role/test", "RoleSessionName": "test"}
        keys = self._client("sts").assume_role(Policy=policy, **role)["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
            "AWS_SESSION_TOKEN": keys["SessionToken"],
        }

    def _client(self, service):
        return boto3.Session(KEY_ID, SECRET_KEY, region_name="us-east-1").client(service, endpoint_url=self.endpoint)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not shutil.which("minio"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("minio is not on PATH")
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@contextlib.contextmanager
def running_minio(folder):
    address = f"127.0.0.1:{free_port()}"
    settings = {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET_KEY, "HOME": str(folder)}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "PATH": os.environ["PATH"]}
    command = ["minio", "server", "--address", address, str(folder / "data")]
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert any(line.startswith("API:") for line in server.stdout), "minio ended before it was ready"
            threading.Thread(target=server.stdout.read, daemon=True).start()  # a full pipe would stop the server
            yield Minio(f"http://{address}")
        finally:
            server.kill()


def upload_senders():
    return [thread for thread in threading.enumerate() if thread.name == "trainyard-upload"]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    isolate(monkeypatch)
    yield
    for sender in upload_senders():  # that of an aborted upload would make a client without the next test's keys
        sender.join()
    connection.cache_clear()


def isolate(monkeypatch):
    """No setting or key of the developer's is used, S3 is a closed loopback port, and retries do not wait."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "HADOOP_", "TRAINYARD_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr(retries, "PAUSES", (0, 0))
    connection.cache_clear()


@pytest.fixture
def bucket(minio, isolated, monkeypatch):
    """The name of an empty bucket, with the environment set to reach it."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    name = f"test-{uuid.uuid4().hex[:8]}"
    minio.s3.create_bucket(Bucket=name)
    return name
