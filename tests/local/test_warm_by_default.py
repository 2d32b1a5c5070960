"""Without restart.preload, a restart is warm as far as that cannot change what the program does."""

import json
import re
import shutil

import pytest

from tests.local.jobs import run, script

pytestmark = pytest.mark.integration

WAIT_AND_DIE = """
import json, os, signal, sys, time
from trainyard_agent import report
print("SEEN", json.dumps(seen))
report(step=1)
if os.environ["TRAINYARD_ATTEMPT"] == "1":
    while os.path.exists(os.environ["TRAINYARD_NOTES"] + "/warming"):
        time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGKILL)
"""
WARM = 'import os, sys; seen = sorted({"numpy", "boto3"} & sys.modules.keys())\n'


def seen(program, **spec):
    result = run(script(program + WAIT_AND_DIE, **spec))
    warned = result.warnings.keys() - {"ProgressAtRisk"}  # which comes after 30 s, and so only on a busy machine
    assert (result.status.phase, warned) == ("Succeeded", {"Killed", "ProgressLost"}), result.log
    return [json.loads(found) for found in re.findall("SEEN (.*)", result.log)]


@pytest.mark.parametrize(
    ("imports", "warm"),
    [
        ("import yaml, numpy, boto3", ["boto3", "numpy"]),
        ("import numpy; os.environ['OMP_NUM_THREADS'] = '3'; import boto3", ["numpy"]),
        pytest.param("sys.path.insert(0, 'lib'); import numpy", [], marks=pytest.mark.slow),
        pytest.param("import numpy, hypothesis, boto3", ["numpy"], marks=pytest.mark.slow),
        pytest.param("import importlib.util; importlib.util.find_spec('numpy')", [], marks=pytest.mark.slow),
    ],
    ids=[
        "plain",
        "a variable is set first",
        "the path is changed first",
        "an unknown package first",
        "only looked for",
    ],
)
def test_the_second_attempt_starts_with_the_modules_that_were_safe_to_import(imports, warm):
    assert seen(WARM + imports) == [[], warm]


def test_an_empty_preload_keeps_restarts_cold():
    assert seen(WARM + "import numpy", restart={"preload": []}) == [[], []]


@pytest.mark.slow
def test_lightning_starts_warm_and_each_rank_knows_its_rank():
    program = """
import sys; warm = "lightning" in sys.modules
import lightning, torchmetrics.utilities.prints as prints
seen = [warm, lightning.pytorch.utilities.rank_zero_only.rank, prints.rank_zero_only.rank]
"""
    found = seen(program, processesPerNode=2)
    assert sorted(entry for entry in found if entry[0]) == [[True, 0, 0], [True, 1, 1]]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler")
def test_a_restart_finds_what_torch_compile_has_cached():
    program = """
import torch
from torch._dynamo.utils import counters
torch.compile(lambda x: x.sin() + 1)(torch.ones(8))
seen = counters["inductor"]["fxgraph_cache_hit"]
"""
    assert seen(program) == [0, 1]
