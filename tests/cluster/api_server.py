"""A real etcd and kube-apiserver on loopback, with the CRD applied. No kubelet, scheduler or controller runs."""

import contextlib
import http.client
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from kubernetes.aio.client import Configuration

from tests.waiting import eventually
from trainyard.channel import certificates
from trainyard.cluster.client import JOBS
from trainyard.cluster.connection import Connection

CRD = Path(__file__).parents[2] / "crds" / "trainingjobs.yaml"
ISSUER = "https://issuer.invalid"
_SHARED = pytest.StashKey()


class ApiServer:
    """An admin's way to the server."""

    def __init__(self, port, authority_file, token):
        self.port, self.authority_file, self.token = port, authority_file, token
        self._tls = ssl.create_default_context(cafile=authority_file)

    def connection(self):
        """Return a connection such as the operator has."""
        configuration = Configuration(f"https://localhost:{self.port}", {"BearerToken": f"Bearer {self.token}"})
        configuration.ssl_ca_cert = self.authority_file
        return Connection(configuration)

    def answer(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        with contextlib.closing(http.client.HTTPSConnection("localhost", self.port, context=self._tls)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()

    def send(self, method, path, body=None):
        code, data = self.answer(method, path, body)
        assert code < 300, data
        return json.loads(data)

    def serves(self, path):
        with contextlib.suppress(OSError):
            return self.answer("GET", path)[0] == 200

    def new_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        self.send("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        return name


@pytest.fixture(scope="session")
def api_server(pytestconfig):
    """One server for each pytest process, however many conftest files import this fixture."""
    if missing := [program for program in ("etcd", "kube-apiserver") if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"not on PATH: {', '.join(missing)}")
    if _SHARED not in pytestconfig.stash:
        stack = contextlib.ExitStack()
        pytestconfig.add_cleanup(stack.close)
        pytestconfig.stash[_SHARED] = stack.enter_context(running_api_server())
    return pytestconfig.stash[_SHARED]


@contextlib.contextmanager
def running_api_server():
    with contextlib.ExitStack() as stack:
        folder, token = Path(stack.enter_context(tempfile.TemporaryDirectory())), secrets.token_hex(16)
        _write_credentials(folder, token)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        log = stack.enter_context((folder / "log").open("w"))
        processes = []
        for command in (_etcd(), _kube_apiserver(port)):
            processes.append(
                stack.enter_context(
                    subprocess.Popen(command, cwd=folder, env={"PATH": os.environ["PATH"]}, stdout=log, stderr=log)
                )
            )
            stack.callback(processes[-1].kill)
        server = ApiServer(port, str(folder / "ca.crt"), token)

        def serves(path):
            assert all(process.poll() is None for process in processes), (folder / "log").read_text()[-4000:]
            return server.serves(path)

        eventually(lambda: serves("/readyz"), "the API server", 240)
        crd = yaml.load(CRD.read_text(), yaml.CSafeLoader)
        server.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        eventually(lambda: serves(JOBS.path()), "the CRD")
        yield server


def _write_credentials(folder, token):
    authority = certificates.issue("Test cluster")
    serving = certificates.issue("localhost", authority)
    (folder / "ca.crt").write_bytes(authority.certificate_pem)
    (folder / "serving.crt").write_bytes(serving.certificate_pem)
    (folder / "serving.key").write_bytes(serving.key_pem)
    signer = certificates.issue("Tokens")
    (folder / "tokens.crt").write_bytes(signer.certificate_pem)
    (folder / "tokens.key").write_bytes(signer.key_pem)
    (folder / "users.csv").write_text(f"{token},admin,admin,system:masters\n")


def _etcd():
    """Return the command for an etcd that takes no port: each address is a Unix socket in the working directory."""
    client, peer = "unix://client:0", "unix://peer:0"
    return [
        "etcd",
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--heartbeat-interval=10",
        "--election-timeout=100",
    ]


def _kube_apiserver(port):
    return [
        "kube-apiserver",
        "--etcd-servers=unix://client:0",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        "--tls-cert-file=serving.crt",
        "--tls-private-key-file=serving.key",
        "--token-auth-file=users.csv",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--service-account-issuer={ISSUER}",
        "--service-account-signing-key-file=tokens.key",
        "--service-account-key-file=tokens.crt",
    ]
