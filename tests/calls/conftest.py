"""Each test here runs on this machine and, among the slow tests, on the cluster."""

import contextlib
import signal
import subprocess
import sys
import uuid

import pytest

from tests.cli.command import move_in, runner
from tests.e2e.conftest import cluster, guard, namespace  # noqa: F401
from tests.waiting import eventually
from trainyard.client import Client, NotFound, Spec
from trainyard.client.pods.local_access import LocalAccess

ON_CLUSTER = pytest.param("cluster", marks=[pytest.mark.cluster, pytest.mark.slow, pytest.mark.timeout(900)])


class Place:
    """Where a test's job runs, with the project as its folder."""

    def __init__(self, project, where, run):
        self.project, self.namespace, self.local, self._run = project, where, where is None, run
        self.name, self.said = f"lab-{uuid.uuid4().hex[:6]}", []
        self.flags = ["--local"] if self.local else ["-n", where]
        self.size = [] if self.local else ["--cpu", "50m"]
        self.keys = [] if self.local else ["--store", "s3://jobs", "--s3-secret", "s3"]
        self.stack = contextlib.ExitStack()

    def lab(self, idle_seconds=None, replace=False, **spec):
        small = {} if self.local else {"resources": {"requests": {"cpu": "50m"}}}
        lab = Client(self.namespace).cluster(
            Spec.model_validate(small | spec),
            name=self.name,
            idle_seconds=idle_seconds,
            replace=replace,
            local=self.local,
            say=self.said.append,
        )
        self.stack.callback(lab.detach)
        return lab

    def storage(self):
        """Return the fields of a spec that give it a place for checkpoints."""
        if self.local:
            return {"checkpoint": {"uri": str(self.project.parent / "run")}}
        return {"checkpoint": {"uri": f"s3://runs/{self.namespace}/run"}, "s3": {"secretName": "s3"}}

    def trainyard(self, verb, *words):
        return self._run(verb, *self.flags, *words)

    def start(self, verb, *words, **streams):
        """Start the command as a process of its own."""
        words = [sys.executable, "-m", "trainyard.cli", verb, *self.flags, *map(str, words)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | streams
        process = subprocess.Popen(words, text=True, preexec_fn=heed_ctrl_c, **pipes)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def status(self):
        with contextlib.suppress(NotFound):
            return LocalAccess(self.name).job().status if self.local else Client(self.namespace).status(self.name)
        return None

    def until(self, reason):
        return eventually(lambda: (status := self.status()) and status.reason == reason and status, self.status)


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it


@pytest.fixture(params=["local", ON_CLUSTER])
def place(request, monkeypatch, tmp_path, capfdbinary):
    in_namespace = request.getfixturevalue("namespace") if request.param == "cluster" else None
    if not in_namespace:
        monkeypatch.delenv("KUBECONFIG", raising=False)
    found = Place(move_in(monkeypatch, tmp_path), in_namespace, runner(monkeypatch, capfdbinary))
    monkeypatch.syspath_prepend(found.project)
    modules = set(sys.modules)
    with found.stack:
        yield found
    for name in {"model", "layers"} - modules:
        sys.modules.pop(name, None)
    with contextlib.suppress(NotFound):
        LocalAccess(found.name).end()
