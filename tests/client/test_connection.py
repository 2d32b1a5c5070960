"""The client meets faults that a real cluster cannot be made to show, from a server with prepared answers."""

import http.server
import itertools
import json
import os
import socket
import sys
import threading
from types import SimpleNamespace

import pytest

from tests.network import silent_port
from trainyard.client import Client, Job, Phase, Spec, Status, TrainyardError, Unreachable, following
from trainyard.client.apiserver import connection, watching
from trainyard.client.apiserver.connection import Connection
from trainyard.client.feed import Stop
from trainyard.client.logs.job_logs import Logs
from trainyard.client.records import Pod


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append((self.path, self.headers["Authorization"]))
            code, body = served.answers.pop(0)
            self.send_response(code)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode() + b"\n")

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.answers, served.asked = [], []
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def kubeconfig(folder, port, name="one", user=None):
    config = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": f"of-{name}"}}],
        "clusters": [{"name": name, "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": name, "user": user or {"token": name}}],
    }
    (folder / name).write_text(json.dumps(config))
    return str(folder / name)


def plugin(code):
    return {"exec": {"apiVersion": "v1", "command": sys.executable, "args": ["-S", "-c", code]}}


def test_contexts_merge_as_for_kubectl(tmp_path, monkeypatch, server):
    files = [kubeconfig(tmp_path, server.server_port, name) for name in ("one", "two")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "absent"), *files]))
    assert [Client().namespace, Client(context="two").namespace, Client("x").namespace] == ["of-one", "of-two", "x"]
    with pytest.raises(TrainyardError, match="no context named three: pass --context with one of one, two"):
        Client(context="three")


def test_credential_plugins(tmp_path, server):
    answer = json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": {"token": "made-up"}})
    server.answers = [(200, {"items": []})]
    Client(kubeconfig=kubeconfig(tmp_path, server.server_port, user=plugin(f"print({answer!r})"))).list()
    assert server.asked[0][1] == "Bearer made-up"
    with pytest.raises(TrainyardError, match=r"plugin of context one failed.*log in"):
        Client(kubeconfig=kubeconfig(tmp_path, server.server_port, user=plugin("raise SystemExit('log in')")))


def test_no_cluster(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match=r"cannot reach the cluster at \S+ \(Connection refused\)"):
            Client(kubeconfig=kubeconfig(tmp_path, deaf.getsockname()[1])).list()


@pytest.mark.parametrize(
    ("code", "body", "said"),
    [
        (404, "404 page not found", "not installed"),
        (404, {"message": "the server could not find the requested resource", "details": {}}, "not installed"),
        (401, {"message": "Unauthorized"}, "log in again"),
        (200, "<html>", "does not answer as Kubernetes does"),
        (502, "<html>\n\x1b[2JBad gateway", "502: <html> Bad gateway"),
    ],
)
def test_odd_answers(tmp_path, server, code, body, said):
    server.answers = [(code, body)]
    with pytest.raises(TrainyardError, match=said):
        Client(kubeconfig=kubeconfig(tmp_path, server.server_port)).get("job")


def test_a_watch_rides_out_an_outage_and_an_expiry(tmp_path, server, monkeypatch):
    monkeypatch.setattr(watching, "PAUSE_SECONDS", 0)
    a1, a2, b3 = ({"metadata": {"uid": uid, "resourceVersion": version}} for uid, version in ("a1", "a2", "b3"))
    server.answers = [
        (200, a1 | {"items": [a1]}),
        (200, {"type": "MODIFIED", "object": a2}),
        (503, "away"),
        (200, a2 | {"items": [a2]}),
        (200, {"type": "ERROR", "object": {"code": 410, "metadata": {}}}),
        (200, b3 | {"items": [b3]}),
    ]
    changes = watching.watch(Connection(kubeconfig(tmp_path, server.server_port)), "/things", Stop())
    assert list(itertools.islice(changes, 4)) == [(a1, False), (a2, False), (a2, True), (b3, False)]
    assert "resourceVersion=2" in server.asked[2][0]


def test_a_watch_gives_up_after_ten_minutes(tmp_path, server, monkeypatch):
    monkeypatch.setattr(watching, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(watching, "time", SimpleNamespace(monotonic=lambda: [1, 601, 602][len(server.asked) - 1]))
    server.answers = [(503, "first"), (503, "at the limit"), (503, "past it")]
    with pytest.raises(Unreachable, match="past it"):
        next(watching.watch(Connection(kubeconfig(tmp_path, server.server_port)), "/things", Stop()))


@pytest.mark.parametrize(("limit", "connects"), [("CONNECT_SECONDS", False), ("ANSWER_SECONDS", True)])
def test_a_server_that_never_answers(tmp_path, monkeypatch, limit, connects):
    monkeypatch.setattr(connection, limit, 0.01)
    with silent_port(connects) as port, pytest.raises(Unreachable, match="timed out"):
        Client(kubeconfig=kubeconfig(tmp_path, port)).list()


def test_the_silent_pod_of_a_finished_job_is_given_up(tmp_path, monkeypatch):
    pod = Pod("on-a-dead-node", 0, "worker", "host", "Running", started=True, ended=False)
    monkeypatch.setattr(following, "FINAL_LOG_SECONDS", 0.01)
    monkeypatch.setattr(following, "pods_of", lambda *_: [pod])
    monkeypatch.setattr(following, "watch", lambda *_, **__: ())
    job = Job("job", "ns", "uid", Spec(script="a.py"), Status(phase=Phase.FAILED))
    with silent_port(connects=True) as port:
        logs = Logs(silent := Connection(kubeconfig(tmp_path, port)), job)
        monkeypatch.setattr(logs, "so_far", lambda *_: ())
        assert list(following.Follower(silent, job, logs).updates()) == [pod, job]


def test_a_misindented_kubeconfig_is_not_quoted(tmp_path):
    config = json.loads((file := tmp_path / kubeconfig(tmp_path, 1)).read_text())
    file.write_text(json.dumps(config | {"users": [{"name": "one", "token": "made-up"}]}))
    with pytest.raises(TrainyardError, match="Expected key user") as refused:
        Client(kubeconfig=str(file))
    assert "made-up" not in str(refused.value)


def test_tail_does_not_cut_the_log_of_a_later_pod(tmp_path, server):
    state = {"containerStatuses": [{"name": "trainer", "state": {"terminated": {}}}]}
    body = {"metadata": {"name": "new", "labels": {}}, "spec": {}, "status": state}
    server.answers = [(200, body), *[(200, "2030-01-01T00:00:00Z first")] * 2]
    job = Job("job", "ns", "uid", Spec(script="a.py"), Status())
    logs = Logs(Connection(kubeconfig(tmp_path, server.server_port)), job, tail=0)
    assert list(logs.so_far([], Stop())) == []
    assert [str(line) for line in logs.follow(Pod.parse(body), Stop())] == ["first"]
    assert "tailLines" not in server.asked[-1][0]
