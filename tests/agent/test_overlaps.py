"""A real agent under a stand-in for the operator, with two things going wrong at once."""

import os
import signal
import time
from types import SimpleNamespace

import pytest

from trainyard_agent import processes
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor.external_attempt import PAUSE_SECONDS, ExternalAttempt


def test_a_frozen_rank_is_woken_to_save(pod):
    pod.start()
    os.kill(pod.run(1), signal.SIGSTOP)
    pod.tell("stop", 1, graceSeconds=3600)
    pod.reports(attempt=1, state="idle", failure=None)
    assert pod.logs("saved")


def test_a_warm_parent_that_is_killed_during_a_stop_is_replaced(pod):
    pod.start("--preload=json")
    pod.reports(attempt=0, state="idle")  # a parent that dies before it is warm is not replaced
    rank = pod.run(1)
    (parent,) = set(processes.descendants(of=pod.agent.pid)) - {rank}
    pod.tell("stop", 1)
    os.kill(parent, signal.SIGKILL)
    pod.reports(attempt=1, state="idle")
    rank = pod.run(2)
    pod.reports(attempt=2, state="running", warnings={})
    pod.tell("stop", 2)
    pod.reports(attempt=2, state="idle", failure=None)
    assert (processes.stat(rank), processes.stat(parent)) == (None, None)
    assert len(processes.descendants(of=pod.agent.pid)) == 1


def test_a_sigterm_from_before_the_agent_was_ready_is_heeded(pod):
    def terminate_early():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)

    pod.tell("run", 1, address="127.0.0.1", port=1)
    pod.start(preexec_fn=terminate_early)
    pod.reports(attempt=0, terminating=True)
    assert pod.agent.wait(60) == 128 + signal.SIGTERM


def test_a_senseless_order_and_a_lost_folder_leave_the_ranks_running(pod):
    pod.start()
    rank = pod.run(1)
    (pod.folder / "attempts").rename(pod.folder / "elsewhere")
    pod.tell("stop", "one")
    assert "senseless attempt" in pod.logs("The last order stays in force")
    assert processes.stat(rank)[1] == pod.agent.pid
    pod.tell("stop", 1)
    pod.reports(attempt=1, state="idle", failure=None)


@pytest.mark.parametrize(("successor", "starts"), [(None, 2), ("present", 1)])
def test_a_killed_submitter_is_started_again_unless_the_agent_killed_it(tmp_path, monkeypatch, successor, starts):
    started = []
    monkeypatch.setattr(ExternalAttempt, "clear", lambda self: False)
    starter = SimpleNamespace(start=lambda *_: started.append(1) or len(started))
    submission = ExternalAttempt(1, starter, str(tmp_path), Redactor({}), None)
    submission.start(None, {})
    submission._begun_at = time.monotonic() - 2 * PAUSE_SECONDS
    submission.withdraw(successor, terminating=False)
    submission.notice({1: -signal.SIGKILL})
    assert (len(started), submission.failure) == (starts, None)
