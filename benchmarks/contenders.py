"""Three ways to train the same model on two ranks through kills: Trainyard, bare pods with torch.save, and torchft."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import groups
from tests.e2e.job import SMALL, Job, manifest
from tests.waiting import eventually

PROGRAMS = Path(__file__).with_name("programs")
TORCHFT = os.environ.get("TRAINYARD_TORCHFT")


def steps_in(log):
    """Return the fields of each step that a log notes."""
    lines = re.findall(r"step=\d+ at=.*(?=\n)", log)
    return [{name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", line)} for line in lines]


def files(name):
    return {"train.py": (PROGRAMS / name).read_text(), "model.py": (PROGRAMS / "model.py").read_text()}


class Trainyard:
    """A job with nothing but checkpoint.uri, and a pod on each node."""

    def __init__(self, cluster, namespace, variables=None, memory=None, **more):
        spec = {
            "nodes": 2,
            "script": "train.py",
            "code": {"files": files("with_trainyard.py")},
            "checkpoint": {"uri": f"s3://runs/{namespace}", "memory": memory},
            "s3": {"secretName": "s3"},
            "env": [{"name": name, "value": str(value)} for name, value in (variables or {}).items()],
            "resources": SMALL,
            "timeouts": {"graceSeconds": 1},
            "podTemplate": {"spec": {"topologySpreadConstraints": [self._apart()]}},
        }
        self.job = Job.apply(cluster, namespace, manifest("job", spec | more))

    @staticmethod
    def _apart():
        selector = {"matchLabels": {"trainyard.dev/job": "job"}}
        return groups.SPREAD | {"whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector}

    def steps(self, node=0):
        return steps_in(self.job.log(node))

    def await_steps(self, condition, node=0, seconds=600):
        """Return the steps once the last one meets the condition. Looking often would take a share of the cores."""
        due = time.time() + seconds
        while not ((steps := self.steps(node)) and condition(steps[-1])):
            assert time.time() < due, self.job.story()
            time.sleep(3)
        return steps

    def kill(self, node):
        """Kill the node's rank, and return the time of the kill."""
        pid = str(int(self.steps(node)[-1]["pid"]))
        return float(re.match(r"[\d.]+", self.job.exec(node, "python3", "-c", groups.KILL, pid, check=False).stdout)[0])


class Bare(Trainyard):
    """Pods that run torchrun, which an ideal controller recreates at the moment of a kill."""

    def __init__(self, cluster, namespace, variables=None, **container):
        variables = (variables or {}) | {
            "USER": "trainer",
            "OMP_NUM_THREADS": "1",
            "AWS_ENDPOINT_URL": cluster.settings["s3Endpoint"],
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "KEY": f"{namespace}/checkpoint.pt",
        }
        env = [{"name": name, "value": value} for name, value in variables.items()]
        secret = [{"secretRef": {"name": "s3"}}]
        self.container = {"image": cluster.settings["trainerImage"], "env": env, "envFrom": secret} | container
        self.job, self._earlier = (
            groups.apply_bare(cluster, namespace, files("with_torch_save.py"), **self.container),
            [],
        )

    def steps(self, node=0):
        return self._earlier * (node == 0) + super().steps(node)

    def kill(self, node):
        super().kill(node)
        self._earlier, killed = self.steps(), time.time()
        groups.recreate_bare(self.job, **self.container)
        return killed


class Torchft(Trainyard):
    """Two replicas as processes of this machine. A killed one is started again at once."""

    def __init__(self, stack):
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._processes = {}
        stack.callback(lambda: [(process.kill(), process.wait()) for process in self._processes.values()])
        for name in ("", "0", "1"):
            self._start(name)
        eventually(lambda: (steps := self.steps()) and steps[-1]["share"] == 1, "both replicas", 120)

    def _start(self, name):
        environment = os.environ | {"PYTHONPATH": TORCHFT, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        with (self._folder / f"{name}.log").open("a") as log:
            words = [sys.executable, PROGRAMS / "with_torchft.py", *name]
            self._processes[name] = subprocess.Popen(words, env=environment, stdout=log, stderr=subprocess.DEVNULL)

    def steps(self, node=0):
        """Return each committed step once, whichever replica has noted it first."""
        noted = [step for name in "01" for step in steps_in((self._folder / f"{name}.log").read_text())]
        return sorted({s["step"]: s for s in sorted(noted, key=lambda s: -s["at"])}.values(), key=lambda s: s["at"])

    def kill(self, node):
        killed = time.time()
        with contextlib.suppress(ProcessLookupError):
            self._processes[str(node)].kill()
        self._processes[str(node)].wait()
        self._start(str(node))
        return killed
