"""What a user does during a soak, with the product's own client: calling a warm cluster, and looking at a job."""

import os
import re
import subprocess
import sys
import tempfile
import time
import uuid

from tests.soak.chaos import insist
from trainyard.client import Client, Spec, TrainyardError

CALLS = 12
"""How many calls a warm cluster answers before it is closed."""


def call_and_close(namespace, name, spec, recording, over):
    """Make calls on a warm cluster that exists, record how each ends, and close the cluster."""

    def echo(token):
        time.sleep(4)
        return [token, int(os.environ["RANK"])]

    lab = insist(lambda: Client(namespace).cluster(Spec.model_validate(spec), name=name, folder=None), TrainyardError)
    answered = 0
    while answered < CALLS and not over.is_set():
        call = {"job": name, "token": uuid.uuid4().hex, "began": time.time()}
        try:
            call["values"] = lab.run_all(echo, call["token"], retries=1)
            answered += 1
        except Exception as error:
            call |= {"error": type(error).__name__, "message": str(error)}
            over.wait(2)
        recording.write("call", **call)
    insist(lab.close, TrainyardError)


def look(namespace, name, status):
    """Read all that can be read of a finished job. Return the lines of `logs`, and its notes on missing ones."""
    lines = list(Client(namespace).logs(name))
    notes = [str(line) for line in lines if line.gap]
    assert not any(re.search("cannot be read|Cannot read the log", str(line)) for line in lines), "a node or S3 is away"
    with tempfile.TemporaryDirectory() as folder:
        verbs = {"explain": (), "checkpoints": ("checkpoint",), "metrics": ("store", "progress"), "get": ("artifacts",)}
        for verb in (verb for verb, needs in verbs.items() if status.keys() >= set(needs)):
            command = [sys.executable, "-m", "trainyard.cli", verb, name, "-n", namespace]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    return {"text": "\n".join(str(line) for line in lines if not line.gap), "notes": notes}
