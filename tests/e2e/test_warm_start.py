"""A rank forked from the warm parent behaves like one started cold."""

import json
import re

import pytest

from tests.e2e.job import script

PROBE = """
import atexit, contextlib, json, os, random, signal, subprocess, sys, threading
warm = "torch" in sys.modules
import numpy, torch
from beside import VALUE

def strays():
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a helper of the agent has just ended
            if open(f"/proc/{pid}/comm").read() == "sleep\\n":
                yield pid

alike = {
    "argv": sys.argv, "name": __name__, "file": __file__, "path": sys.path[0], "beside": VALUE,
    "strays": list(strays()), "parent": os.getppid(), "leader": os.getsid(0) == os.getpid(), "stdin": sys.stdin.read(),
    "handlers": [str(signal.getsignal(n)) for n in (signal.SIGTERM, signal.SIGINT, signal.SIGCHLD, signal.SIGPIPE)],
    "blocked": list(signal.pthread_sigmask(signal.SIG_BLOCK, [])), "threads": torch.get_num_threads(),
    "variables": {n: os.environ[n] for n in ("RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_PORT", "TRAINYARD_ATTEMPT")},
    "loaded": [int(b) for b in torch.utils.data.DataLoader(range(3), num_workers=1)],
}
seeds = [random.random(), numpy.random.rand(), torch.rand(1, dtype=torch.float64).item()]
subprocess.Popen(["setsid", "sleep", "inf"]) if os.environ["TRAINYARD_ATTEMPT"] == "1" else None
atexit.register(lambda: print("PROBE", json.dumps({"warm": warm, "alike": alike, "seeds": seeds})))
sys.exit(5 if os.environ["TRAINYARD_ATTEMPT"] == "1" else 0)
"""


def probe(apply, name, preload):
    files = {"src/train.py": PROBE, "src/beside.py": "VALUE = 3"}
    job = apply(
        name, script="src/train.py", args=["$(RANK)", "a b"], code={"files": files}, restart={"preload": preload}
    )
    assert job.succeeds()["lastFailure"]["exitCode"] == 5, job.story()
    return [json.loads(found) for found in re.findall(r"PROBE (.*)", job.log())]


def test_a_warm_start_is_like_a_cold_one(apply):
    cold, warm = probe(apply, "cold", []), probe(apply, "warm", ["torch", "numpy.random", "beside"])
    assert [start["warm"] for start in cold + warm] == [False, False, True, True]
    assert [start["alike"] for start in warm] == [start["alike"] for start in cold]
    assert warm[1]["alike"]["strays"] == []
    assert len({seed for start in warm for seed in start["seeds"]}) == 6


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("import os; os.environ['RANK']", "KeyError('RANK')"),
        ("import threading; threading.Thread(target=threading.Event().wait).start()", "started a thread"),
        ("import torch; torch.set_num_threads(2); torch.ones(2**20).exp()", "tensor operation"),
    ],
    ids=["error", "thread", "tensor"],
)
def test_an_unsafe_preload_falls_back_to_a_cold_start(apply, module, words):
    files = {"train.py": "import sys; assert 'risky' not in sys.modules", "risky.py": module}
    job = apply(script="train.py", code={"files": files}, restart={"preload": ["risky"]})
    assert job.succeeds()["attempt"] == 1
    assert words in job.event("ColdStart")["message"]


def test_a_killed_warm_parent_is_replaced(apply):
    program = """
        import os, signal, sys
        assert "decimal" in sys.modules
        if os.environ["TRAINYARD_ATTEMPT"] == "1":
            os.kill(sys.modules["mark"].PARENT, signal.SIGKILL)
            sys.exit(1)
    """
    spec = script(program)
    spec["code"]["files"]["mark.py"] = "import os; PARENT = os.getpid()"
    assert apply(restart={"preload": ["decimal", "mark"]}, **spec).succeeds()["attempt"] == 2
