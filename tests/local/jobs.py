"""Running local jobs, in this process or as a program of their own, and finding what they leave."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from trainyard import local
from trainyard.api.status import Status

MNIST = Path(__file__).parents[1] / "data" / "mnist"
CALLER = """
import json, signal, sys
from trainyard import local

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
status = local.run(
    json.loads(sys.argv[1]),
    None,
    lambda status: print("status", status.but(group=None, conditions=[]).model_dump_json(exclude_none=True)),
    lambda reason, message, warning: print("event", reason, message),
    lambda node, line: print("node", node, line.decode(errors="replace").rstrip()),
)
sys.exit(status.phase != "Succeeded")
"""


def manifest(**spec):
    return {"apiVersion": "trainyard.dev/v1alpha1", "kind": "TrainingJob", "metadata": {"name": "job"}, "spec": spec}


def script(text, **spec):
    return manifest(script="train.py", code={"files": {"train.py": textwrap.dedent(text)}}, **spec)


@dataclass
class Run:
    status: Status | None = None
    statuses: list = field(default_factory=list)
    events: list = field(default_factory=list)
    lines: list = field(default_factory=list)

    @property
    def log(self):
        return b"".join(line for _, line in self.lines).decode(errors="replace")

    @property
    def warnings(self):
        return {reason: message for reason, message, warning in self.events if warning}


def run(job, folder=None, on_line=lambda line: None, on_status=lambda status: None):
    result = Run()

    def on_output(node, line):
        result.lines.append((node, line))
        on_line(line)

    def note(status):
        result.statuses.append(status)
        on_status(status)

    result.status = local.run(job, folder, note, lambda *event: result.events.append(event), on_output)
    return result


class Caller:
    """A program that runs a job."""

    def __init__(self, job, folder, prefix=(), environment=None):
        words = [*prefix, sys.executable, "-u", "-c", CALLER, json.dumps(job)]
        self.process = subprocess.Popen(
            words, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.log = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def read_until(self, text, times=1):
        while self.log.count(text) < times:
            line = self.process.stdout.readline()
            assert line, f"it ended without {text!r}:\n{self.log}"
            self.log += line

    def wait(self):
        self.log += self.process.stdout.read()
        return self.process.wait()

    @property
    def status(self):
        last = [line for line in self.log.splitlines() if line.startswith("status ")][-1]
        return Status.model_validate_json(last.removeprefix("status "))


def processes_with(mark):
    """Return the other processes whose environment or command line holds the text."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(mark) in (process / "environ").read_bytes() + (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return [pid for pid in found if pid != os.getpid()]
