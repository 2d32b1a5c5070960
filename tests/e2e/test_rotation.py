"""A log that the kubelet really rotates, which it does at 10 MiB and checks every 10 s."""

import itertools

import pytest

from tests.cli.command import runner
from tests.e2e.job import script
from tests.waiting import eventually
from trainyard.client import Client

BURSTS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
for burst in range(4):
    signal.sigwait([signal.SIGUSR1])
    for number in range(3000):
        print(burst * 3000 + number, "x" * 4000, flush=True)
signal.sigwait([signal.SIGUSR1])
print(12000, "done")
"""


def numbers(lines):
    return ["gap" if line.gap else int(line.data.split()[2]) for line in lines]


@pytest.mark.slow
def test_lost_lines_are_named_and_no_others(apply, namespace, monkeypatch, capfdbinary):
    job, client = apply(store="none", **script(BURSTS)), Client(namespace)
    trainyard = runner(monkeypatch, capfdbinary)
    job.logs("ready")
    job.until(phase="Running")
    prompt, slow = (client.logs("job", follow=True, rank=0) for _ in range(2))
    assert [str(next(reader)) for reader in (prompt, slow)] == ["[rank 0] ready"] * 2
    assert trainyard("-n", namespace, "logs", "job").err == ""

    seen, late = [], []
    for burst in range(4):
        job.exec(0, "sh", "-c", "kill -USR1 1")
        while burst * 3000 + 2999 not in seen[-1:]:
            seen += numbers([next(prompt)])
        late += numbers(itertools.islice(slow, int(not burst)))
        eventually(lambda: not job.log_of(job.pod(), tail=1), "the log to be rotated")
    assert "are missing" in trainyard("-n", namespace, "logs", "job").err
    job.exec(0, "sh", "-c", "kill -USR1 1")
    assert seen + numbers(prompt) == list(range(12001))

    late += numbers(slow)
    kept = [number for number in late if number != "gap"]
    assert kept == sorted(set(kept))
    assert (kept[0], kept[-1], len(kept) < 12001) == (0, 12000, True)
    for before, after in itertools.pairwise(kept):
        if after != before + 1:
            assert late[late.index(before) + 1] == "gap"
    assert late.count("gap") == sum(after != before + 1 for before, after in itertools.pairwise(kept))

    done = trainyard("-n", namespace, "logs", "job")
    assert (done.code, done.out) == (0, "[rank 0] 12000 done\n")
    assert done.err.startswith(f"Warning: Lines of {job.pod_name()} before ")
    assert trainyard("-n", namespace, "logs", "job", "--tail", 1).err == ""


@pytest.mark.slow
def test_the_history_fills_in_what_rotation_has_taken(apply, namespace, kept):
    job = apply(**script(BURSTS.replace("range(4)", "range(1)")))
    job.logs("ready")
    job.exec(0, "sh", "-c", "kill -USR1 1")
    eventually(lambda: "ready" not in job.log()[:200], "a rotation")
    job.exec(0, "sh", "-c", "kill -USR1 1")
    job.succeeds()
    first, *rest = Client(namespace).logs("job", rank=0)
    assert (str(first), numbers(rest)) == ("[rank 0] ready", [*range(3000), 12000])
