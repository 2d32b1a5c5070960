"""Local jobs with a store, whose pods each have a working directory of their own, as on a cluster."""

import shutil
import textwrap

from tests.local.jobs import run, script
from trainyard.client import KeptJob
from trainyard.local import command_line
from trainyard.local.runner import Runner

PRELUDE = """
import os, signal, sys, time
from pathlib import Path
from trainyard_agent import keep, report

RANK, ATTEMPT = int(os.environ.get("RANK", 0)), int(os.environ["TRAINYARD_ATTEMPT"])

def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data if isinstance(data, bytes) else data.encode())

def until(condition):
    while not condition():
        time.sleep(0.02)

def stored(count=1):
    "Wait until the test has seen that many sets in the status."
    until(Path(os.environ["SIGNALS"], f"sets-{count}").exists)

def all_stored(folder):
    "Wait for a set that has all files so far. The next one may have been agreed on before they were written."
    for _ in range(2):
        count = len(list(Path(os.environ["SIGNALS"]).glob("sets-[1-9]*")))
        put(f"{folder}/{count}.mark", "new"), stored(count + 1)

def tree(root="out"):
    return {str(p): p.read_bytes()[:20] if p.is_file() else None for p in sorted(Path(root).rglob("*"))}

def die():
    os.kill(os.getpid(), signal.SIGKILL)
"""


def separate_pods(monkeypatch):
    launch, local_values = Runner._launch, command_line._local_values

    def launch_apart(runner, pod):
        shared = runner._directory
        runner._directory = shutil.copytree(shared, shared.with_name(f"code-{pod.serial}"))
        try:
            return launch(runner, pod)
        finally:
            runner._directory = shared

    def values_of_a_pod(job, share):
        values = local_values(job, share) | {"TRAINYARD_LASTING_PATHS": f'["{share.folder.parent.parent}/volume"]'}
        return {name: value for name, value in values.items() if name != "TRAINYARD_SHARED_FOLDER"}

    monkeypatch.setattr(Runner, "_launch", launch_apart)
    monkeypatch.setattr(command_line, "_local_values", values_of_a_pod)


def keeping(text, folder, store=None, artifacts=None, on_status=lambda status: None, **spec):
    """Run a script that keeps `out`, and tell it of each set."""
    (signals := folder / "signals").mkdir(exist_ok=True)
    if artifacts is not False:
        spec["artifacts"] = {"paths": ["out"], "quietSeconds": 1} | (artifacts or {})
    spec["env"] = [*spec.get("env", []), {"name": "SIGNALS", "value": str(signals)}]
    sets = set()

    def note(status):
        sets.update([status.artifacts.number] if status.artifacts else [])
        (signals / f"sets-{len(sets)}").touch()
        on_status(status)

    job = script(PRELUDE + textwrap.dedent(text), store=store or str(folder / "store"), **spec)
    return run(job, folder, on_status=note)


def kept(result):
    return KeptJob.find(result.status.store, "job")


def fetched(result, folder, **options):
    """Return the content of each file that get writes."""
    kept(result).download(folder, **options)
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
