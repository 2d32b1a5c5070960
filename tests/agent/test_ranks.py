"""Starting and supervising real ranks, with whichever Python runs these tests."""

import json
import os
import signal
import sys

import pytest

from trainyard_agent import processes

DESCRIBE = """
import json, os, signal, sys
blocked = sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))
print("facts", json.dumps([os.getsid(0) == os.getpid(), blocked, sys.stdin.read(), os.environ["RANK"]]))
"""


@pytest.mark.parametrize("options", [(), ("--preload=json",)], ids=["cold", "warm"])
def test_a_rank_leads_a_session_with_no_signal_blocked(pod, options):
    pod.start(*options, program=DESCRIBE)
    pod.reports(state="idle")
    pod.tell("run", 1, address="127.0.0.1", port=1)
    assert json.loads(pod.logs("facts").partition("facts")[2]) == [True, [], "", "0"]
    pod.reports(attempt=1, state="completed", warnings={})


def test_a_command_that_does_not_exist_is_named(pod):
    pod.start(words=("command", "no-such-program"))
    pod.tell("run", 1, address="127.0.0.1", port=1)
    failure = pod.reports(lambda report: report["failure"])["failure"]
    assert (failure["reason"], failure["fatal"], "no-such-program" in failure["message"]) == ("CannotStart", True, True)


def test_a_command_is_sought_on_its_own_path_where_pip_puts_programs(tmp_path):
    (tmp_path / "tool").write_text("#!/bin/sh\nexit 7\n")
    (tmp_path / "tool").chmod(0o755)
    pid = processes.spawn(["tool"], {"PATH": str(tmp_path)}, 1, 2)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7


def test_a_log_that_nobody_reads_does_not_hold_up_supervision(pod):
    program = """
        import os, sys
        print("rank", os.getpid())
        while True:
            print("x" * 1000, file=sys.stderr)
            from trainyard_agent import report
            report(step=1)
    """
    pod.start(program=program)
    rank = pod.run(1)
    pod.reports(lambda report: report.get("progress") and report["pace"]["quietSeconds"] >= 0.5)
    os.kill(rank, signal.SIGKILL)
    assert pod.reports(lambda report: report["failure"])["failure"]["signal"] == "SIGKILL"
    pod.tell("run", 2, address="127.0.0.1", port=1)
    pod.reports(attempt=2, state="running")


def test_the_last_output_is_written_before_the_agent_exits(pod):
    pod.start(program="print('line\\n' * 20_000 + 'end')")
    pod.tell("run", 1, address="127.0.0.1", port=1)
    pod.reports(state="completed")
    pod.tell("exit", 1)
    assert pod.agent.stdout.read() == "[trainyard] Starting attempt 1\n" + "[rank 0] line\n" * 20_000 + "[rank 0] end\n"


def test_progress_follows_the_rank_that_still_runs_and_ends_with_the_furthest(pod):
    program = """
        import os, signal
        from trainyard_agent import report
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        report(step=1 if os.environ["RANK"] == "0" else 30, total_steps=60)
        if os.environ["RANK"] == "1":
            signal.sigwait([signal.SIGUSR1])
            report(step=60)
    """
    pod.start("--processes=2", program=program)
    pod.tell("run", 1, address="127.0.0.1", port=1, hurry=True)
    pod.reports(lambda report: report.get("progress", {}).get("step") == 30)
    pod.agent.send_signal(signal.SIGUSR1)
    progress = pod.reports(state="completed")["progress"]
    assert (progress["step"], progress["exited"]) == (60, True)


def test_a_command_keeps_the_images_own_sitecustomize_and_tells_whether_it_saves(pod):
    (site := pod.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text("OWN = True")
    (site / "trainyard_checkpoint.py").touch()
    program = "import sitecustomize, sys, trainyard_checkpoint; print('own', sitecustomize.OWN, sys.path)"
    pod.start(program=program, words=("command", sys.executable, "train.py"), more={"PYTHONPATH": str(site)})
    pod.tell("run", 1, address="127.0.0.1", port=1)
    assert "startup" not in pod.logs("own True")
    pod.reports(state="completed", saves=True)
