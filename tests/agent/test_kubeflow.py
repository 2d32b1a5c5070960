"""The agent's server, against transformers' own callback."""

import http.client
import json
import os
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from trainyard_agent.progress import kubeflow


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HTTP_PROXY": "http://127.0.0.1:1", "NO_PROXY": "example.com"})
    server = kubeflow.Server(str(tmp_path))
    server.announce()
    return server


def test_posts_become_steps_and_metrics(server):
    def post(update):
        connection = http.client.HTTPConnection(urlsplit(os.environ["KUBEFLOW_TRAINER_SERVER_URL"]).netloc)
        token = Path(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).read_text()
        connection.request("POST", "/", json.dumps({"trainerStatus": update}), {"Authorization": f"Bearer {token}"})
        assert connection.getresponse().status == 200
        return server.status

    metrics = [{"name": n, "value": str(v)} for n, v in {"current_step": 13, "total_steps": 40, "loss": 1 / 3}.items()]
    expected = {"step": 13, "totalSteps": 40, "etaSeconds": 9, "metrics": {"loss": "0.333333"}}
    assert expected.items() <= post({"metrics": metrics, "estimatedRemainingSeconds": 9}).items()
    assert post({"progressPercentage": 100})["step"] == 40
    assert os.environ["no_proxy"] == "example.com,127.0.0.1"


@pytest.mark.slow
def test_the_callbacks_updates_become_steps_and_metrics(server):
    from transformers.integrations import KubeflowCallback

    callback = KubeflowCallback()
    callback._MIN_UPDATE_INTERVAL = 0
    state = SimpleNamespace(is_world_process_zero=True, max_steps=40, global_step=13, epoch=0.5)
    callback.on_train_begin(None, state, None)
    callback.on_log(None, state, None, logs={"loss": 1 / 3})
    callback.on_step_end(None, state, None)
    assert (server.status["step"], server.status["totalSteps"], server.status["etaSeconds"]) == (13, 40, 0)
    assert server.status["metrics"] == {"loss": "0.333333", "current_epoch": "0.5"}
    callback.on_train_end(None, state, None)
    assert server.status["step"] == 40


@pytest.mark.parametrize(
    ("body", "known", "code"),
    [
        ('{"trainerStatus": {"progressPercentage": 5}}', False, 401),
        ('{"trainerStatus": {"progressPercentage": 1e999}}', True, 400),
        ('{"trainerStatus": {"metrics": [1]}}', True, 400),
        ("[" * 60_000, True, 400),
    ],
    ids=["stranger", "infinite", "shape", "deep"],
)
def test_a_bad_update_changes_nothing(server, body, known, code):
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request("POST", "/", body, {"Authorization": f"Bearer {server.token if known else 'x'}"})
    assert (connection.getresponse().status, "at" in server.status) == (code, False)


@pytest.mark.parametrize(("past", "code"), [(0, 200), (1, 413)])
def test_the_limit_on_a_body_is_exact(server, past, code):
    connection = http.client.HTTPConnection(*server.server_address)
    headers = {"Authorization": f"Bearer {server.token}", "Content-Length": str(kubeflow.MAX_BYTES + past)}
    connection.request("POST", "/", None if past else '{"trainerStatus": {}}'.ljust(kubeflow.MAX_BYTES), headers)
    assert connection.getresponse().status == code
