import signal

import pytest

from tests.local.jobs import Caller, processes_with, script
from tests.waiting import eventually

SAVES = """
    import signal
    from trainyard_agent import report
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    print("waiting for a signal")
    signal.sigwait([signal.SIGTERM])
    report(step=7, checkpoint="/runs/7")
    print("saved")
"""
STUBBORN = """
    import signal, subprocess
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.Popen(["tail", "-f", "/dev/null"], start_new_session=True)
    print("waiting for a signal")
    signal.pause()
"""


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 143)])
def test_an_interrupted_job_saves(tmp_path, number, code):
    with Caller(script(SAVES, nodes=2), tmp_path) as caller:
        caller.read_until("waiting for a signal", times=2)
        caller.process.send_signal(number)
        assert caller.wait() == code
    assert caller.log.count("] saved") == 2
    assert (caller.status.phase, caller.status.checkpoint.step, caller.status.failures) == ("Suspended", 7, 0)


def test_a_second_ctrl_c_kills(tmp_path):
    with Caller(script(STUBBORN, timeouts={"graceSeconds": 3600}), tmp_path) as caller:
        caller.read_until("waiting for a signal")
        caller.process.send_signal(signal.SIGINT)
        caller.read_until("event Interrupted")
        caller.process.send_signal(signal.SIGINT)
        assert caller.wait() == -signal.SIGINT


def test_a_killed_caller_leaves_nothing(tmp_path, scratch):
    with Caller(script(STUBBORN, nodes=2), tmp_path) as caller:
        caller.read_until("waiting for a signal", times=2)
        assert list(scratch.iterdir())
        assert len(processes_with(str(scratch))) > 8
        caller.process.kill()
    eventually(lambda: not processes_with(str(scratch)), "the processes to end", 20)
    assert not list(scratch.iterdir())
