"""A real straggler, and trainyard top."""

import re

import pytest

from tests.calls.test_reruns import read_until
from tests.e2e.conftest import kept  # noqa: F401
from tests.waiting import eventually
from trainyard.client import KeptJob

pytestmark = pytest.mark.slow

TRAIN = """\
import itertools, os, sys, time, torch, torch.distributed as dist
from trainyard_agent import report

def load():
    time.sleep(0.1)
    if dist.get_rank() == 1 and os.path.exists("slow"):
        time.sleep(0.08)
    return torch.ones(4, 8)

dist.init_process_group("gloo")
model, began = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1)), time.monotonic()
for step in itertools.count(1):
    model(load()).sum().backward()
    if dist.get_rank() == 0:
        report(step=step)
        time.sleep(1.5 * (step % 60 == 0))  # as if saving
        print("judged" if time.monotonic() > began + 50 else "", end="\\n" * (step % 10 == 0))
"""


def test_a_rank_that_saves_is_let_be_and_a_slow_one_is_named_with_its_line(place, request):
    (place.project / "train.py").write_text(TRAIN)
    store = ["--store", place.project.parent / "store"] if place.local else []
    job = place.start("submit", "train.py", "--name", place.name, "--nodes", 2, *place.size, *store, *place.keys)
    assert "Straggler" not in read_until(job, "judged")
    assert place.trainyard("shell", place.name, "--rank", 1, "--", "touch", "slow").code == 0
    warning = read_until(job, "Straggler").splitlines()[-1]
    assert re.search(r"Rank 1 \(pod .*\) costs the job \d+% of its time. Its time goes to train.py:7 in load", warning)
    eventually(lambda: place.status().straggler.cost_percent >= 20, place.status)

    headings, first, second = (re.split(r"\s{2,}", row) for row in place.trainyard("top", place.name).out.splitlines())
    assert headings == ["RANK", "POD", "CPU", "MEMORY", "WAITING", "NOTE"]
    assert int(first[4].rstrip("%")) > int(second[4].rstrip("%"))
    assert (second[0], second[5][:9], float(second[2]) < 0.5) == ("1", "Straggler", True)
    if not place.local:
        request.getfixturevalue("kept")
    history = KeptJob.find(place.status().store.rsplit("/", 2)[0], place.name).usage()
    assert {use.rank for use in history if use.resident_bytes > 100 << 20 and use.waiting_percent is not None} == {0, 1}
