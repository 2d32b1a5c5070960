"""A closed pipe, as in trainyard logs | head, must not give exit code 1, which says that the job failed."""

import http.server
import io
import json
import os
import subprocess
import sys
import threading

import pytest

from tests.client.test_connection import kubeconfig
from tests.importing.documents import pytorch_job

ABOUT = {"name": "a", "namespace": "b", "uid": "u", "resourceVersion": "1", "generation": 1}
JOB = {"metadata": ABOUT | {"creationTimestamp": "2030-01-01T00:00:00Z"}, "spec": {"script": "a.py"}}
POD = {
    "metadata": {"name": "a-0", "uid": "p", "labels": {}, "ownerReferences": [{"uid": "u"}]},
    "spec": {},
    "status": {"containerStatuses": [{"name": "trainer", "state": {"terminated": {}}}]},
}
RUNNING = JOB | {"status": {"phase": "Running", "reason": "Training", "message": "It trains."}}
LISTS = {"pods": [POD], "trainingjobs": [RUNNING], "events": []}


class Cluster(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        last = self.path.partition("?")[0].rpartition("/")[2]
        body = {"metadata": ABOUT, "items": LISTS[last]} if last in LISTS else POD if last == "a-0" else RUNNING
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"2030-01-01T00:00:00Z line\n" if last == "log" else json.dumps(body).encode())

    do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def closed():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize(
    "words",
    [
        *("--help", "--version", "import old.json", "submit train.py --dry-run", "submit train.py --local"),
        *("list", "list -o yaml", "watch a", "watch a -o json", "logs a", "logs -f a", "explain a"),
        *("suspend a", "resume a", "delete a"),
    ],
)
def test_every_verb_ends_quietly(trainyard, project, monkeypatch, closed, words):
    (project / "old.json").write_text(json.dumps(pytorch_job()))
    with http.server.HTTPServer(("127.0.0.1", 0), Cluster) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("KUBECONFIG", kubeconfig(project.parent, server.server_port))
        with open(closed, "wb", buffering=0, closefd=False) as pipe, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", io.TextIOWrapper(pipe, write_through=True))
            patch.setattr(sys, "stderr", sys.stderr)  # typer replaces standard error
            done = trainyard(*words.split())
        server.shutdown()
    assert done.code == 141, done.err
    assert "error" not in done.err.lower()


@pytest.mark.parametrize(
    ("words", "code"),
    [pytest.param("submit train.py --dry-run --no-code", 141, marks=pytest.mark.slow), ("submit absent.py", 2)],
)
def test_the_last_flush_does_not_change_the_code(project, closed, words, code):
    command = [sys.executable, "-m", "trainyard.cli", *words.split()]
    assert subprocess.run(command, stdout=closed, stderr=closed).returncode == code
