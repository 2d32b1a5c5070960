"""The client does not depend on status.group, which is the operator's own record."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from trainyard.client import Pod, debugging
from trainyard.client.logs.job_logs import Logs
from trainyard.client.pods.line import Line
from trainyard.client.records import parse_job
from trainyard.views import explanation, job_page


def stored(name):
    return json.loads((Path(__file__).parents[1] / f"data/status/{name}.json").read_text())


@pytest.mark.parametrize(
    "group", [{"version": 1, "stage": "Resizing", "warned": 3, "ray": "x"}, {"version": 99, "members": [{}]}, "text"]
)
def test_a_group_in_any_format_is_left_out(group):
    body = stored("1-succeeded")
    body["status"]["group"] = group
    status = parse_job(body).status
    assert (status.phase, status.group) == ("Succeeded", None)


def test_a_later_releases_status_that_cannot_be_read_leaves_the_job_readable():
    body = stored("1-succeeded") | {"status": {"phase": "Novel", "group": {"version": 99}}}
    assert (parse_job(body).name, parse_job(body).status.group) == ("checkpoints", None)


def test_the_warnings_of_a_job_that_the_first_release_stored_are_public():
    body = stored("1-succeeded")
    body["status"]["group"]["warned"] = ["RanksIndependent"]
    assert parse_job(body).status.warnings == ["RanksIndependent"]


@pytest.mark.parametrize("first_release", [False, True])
def test_a_rank_selects_the_pod_that_kuberay_made_for_it(first_release):
    body = stored("1-kuberay-running")
    names = body["status"]["group"]["ray"]["adopted"]
    if not first_release:
        body["status"] |= {"kubeRayPods": names, "group": {"version": 99}}
    logs = Logs(None, parse_job(body), rank=2)
    assert [name for name in names if logs.covers(Pod(name, None, "worker", "a", "Running", True, False))] == [names[2]]


def test_shell_stacks_and_the_page_know_the_ranks_of_kuberays_pods(monkeypatch):
    job = parse_job(stored("1-kuberay-running"))
    names = job.status.kube_ray_pods
    pods = [Pod(name or "driver", None if name else 0, "", "a", "Running", True, False) for name in names]
    access = SimpleNamespace(name=job.name, job=lambda: job, pods=lambda: pods, join=lambda pod, *_: pod)
    monkeypatch.setattr(Line, "ask", lambda line, _: {"stacks": [{"rank": 0, "place": line.pod.name}]})
    assert debugging.shell(access, 2, [], tty=False) == names[2]
    assert [stack.place for stack in debugging.stacks(access, 2)] == [names[2]]
    assert job_page.overview(explanation.explain(job, [], "", 0), False, 0)["ranks"] == len(names)
