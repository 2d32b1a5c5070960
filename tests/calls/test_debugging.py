"""trainyard shell, stacks and debug, and --hold."""

import os
import pty

import pytest

from tests.calls.test_reruns import read_until
from tests.waiting import eventually

PAUSING = """
import os, pdb, time
from trainyard_agent import report

def step(rate):
    report(step=1)
    breakpoint() if os.environ["RANK"] == "0" else pdb.set_trace()
    return rate

print("rate", step(0.5))
while os.environ["RANK"] == "1" and not os.path.exists("go"):
    time.sleep(0.01)
if os.environ["RANK"] == "1":
    open("evidence", "w").write("left behind")
    raise ValueError("at the end")
"""


def test_a_job_is_debugged_looked_at_and_entered_after_it_has_failed(place):
    (place.project / "train.py").write_text(PAUSING)
    flags = ["--name", place.name, "--nodes", 2, "--max-failures", 0, "--hold", 600, *place.size]
    job = place.start("submit", "train.py", *flags)
    status = eventually(
        lambda: "1 more rank waits" in (status := place.until("AtBreakpoint")).message and status, "both"
    )
    assert "waits at a breakpoint at train.py:7 in step" in status.message
    assert f"Attach: trainyard debug {place.name} {' '.join(place.flags)}" in status.message
    assert "no rank 5 of" in place.trainyard("debug", place.name, "--rank", 5).complaint

    session = place.start("debug", place.name)
    read_until(session, "-> return rate")
    said = session.communicate("p rate * 3\n!rate = 2\nc\n")[0]
    assert (session.returncode, "1.5" in said) == (0, True)
    read_until(job, "[rank 0] rate 2")

    for _ in range(2):
        stacks = place.trainyard("stacks", place.name, "--rank", 1).out
    assert stacks.startswith("Rank 1: train.py:1")
    assert stacks.count("in <module>") == 2  # in the heading, and in one stack
    assert place.trainyard("shell", place.name, "--rank", 1, "--", "touch", "go").code == 0

    status = place.until("Holding")
    assert (status.finished, status.last_failure.rank) == (False, 1)
    assert f"trainyard shell {place.name} --rank 1" in status.message
    ours, theirs = pty.openpty()
    shell = place.start("shell", place.name, "--rank", 1, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        seen = terminal.read(4096)  # the prompt
        terminal.write(b"test -t 0 && echo rank $RANK $(cat evidence); exit 7\n")
        while b"rank 1 left behind" not in seen:
            seen += terminal.read(4096)
        assert shell.wait() == 7

    job.terminate() if place.local else place.trainyard("suspend", place.name)
    read_until(job, "ValueError: at the end (failure 1")
    job.wait()
    assert place.trainyard("shell", place.name).code == 2


@pytest.mark.slow
def test_a_breakpoint_that_nobody_attends_is_no_hang_and_is_skipped(place):
    (place.project / "job.yaml").write_text(
        "apiVersion: trainyard.dev/v1alpha1\nkind: TrainingJob\n"
        "spec: {script: train.py, timeouts: {progressSeconds: 1}, restart: {maxFailures: 0}}"
    )
    (place.project / "train.py").write_text(
        "from trainyard_agent import report\nfor step in range(1, 1000):\n    report(step=step)\n    breakpoint()"
    )
    done = place.trainyard("submit", "-f", "job.yaml", "-e", "TRAINYARD_BREAKPOINT_SECONDS=4", *place.size)
    assert (done.code, done.out.count("Nobody attached"), "AtBreakpoint" in done.err) == (0, 1, True)


@pytest.mark.slow
def test_torchs_own_breakpoint_is_served_under_torchrun_and_a_debugger_may_step_and_come_back(place):
    (place.project / "train.py").write_text(
        "import torch.distributed as dist\ndist.init_process_group('gloo')\ndist.breakpoint(rank=1)\n"
        "for step in range(3):\n    dist.barrier()\ndist.destroy_process_group()\n"
    )
    flags = ["--name", place.name, "--processes-per-node", 2, *place.size]
    job = place.start("submit", *flags, "--command", "--", "torchrun", "train.py")
    assert place.until("AtBreakpoint").message.startswith("Rank 1 waits")
    said = place.start("debug", place.name).communicate("b train.py:5, step == 2\nc\np 'step', step\n")[0]
    assert "('step', 2)" in said
    assert job.wait() == 0, job.stdout.read()
