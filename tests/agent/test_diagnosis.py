"""From an exit code and error output to a cause."""

import subprocess
import sys
import textwrap

import pytest

from trainyard.api.failure import Kind
from trainyard_agent.supervisor.faults.diagnosis import KINDS, MAX_MESSAGE, diagnose


def traceback(line, frames=1):
    return "Traceback (most recent call last):\n" + '  File "train.py", line 3, in f\n    f()\n' * frames + f"{line}\n"


BUG = traceback("ValueError: bad row")
RESET = traceback("RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer [10.0.0.2]:1")
TORCHRUN = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") + "=====\ntrain.py FAILED\n"
BAR = "\r  0%|   | 0/9\r 11%|█  | 1/9 [00:01<00:08]"


@pytest.mark.parametrize(
    ("code", "output", "out_of_memory", "kind", "reason"),
    [
        (1, BUG, False, "Error", "Exception"),
        (1, BUG, True, "Error", "Exception"),
        (3, BUG, False, "Error", "ExitCode"),
        (1, "", False, "Error", "ExitCode"),
        (-9, "", False, "Signal", "Killed"),
        (-11, RESET, False, "Signal", "Killed"),
        (-6, "double free", False, "Signal", "Killed"),
        (-9, "", True, "Limit", "OutOfMemory"),
        (137, "", True, "Limit", "OutOfMemory"),
        (1, traceback("RuntimeError: DataLoader worker is killed by signal: Killed."), True, "Limit", "OutOfMemory"),
        (1, RESET, False, "Communication", "CommunicationError"),
        (1, traceback("torch.distributed.DistStoreError: timed out"), False, "Communication", "CommunicationError"),
        (1, RESET + TORCHRUN, False, "Communication", "CommunicationError"),
        (-6, "Watchdog caught collective operation timeout", False, "Communication", "CommunicationError"),
    ],
)
def test_kinds(code, output, out_of_memory, kind, reason):
    failure = diagnose(code, output, out_of_memory, None)
    assert (failure["kind"], failure["reason"], failure["fatal"]) == (kind, reason, False)


OUTPUTS = {
    "alone": BUG,
    "with CRLF": BUG.replace("\n", "\r\n"),
    "with torch's prefix": textwrap.indent(BUG, "[rank12]: "),
    "before a warning": BUG + "[W] destroy_process_group() was not called\n",
    "after a handled one": RESET + "retrying\n" + BUG,
    "among peers under torchrun": RESET + BUG + RESET + TORCHRUN,
    "in torchrun's summary too": BUG + TORCHRUN + "  traceback : " + textwrap.indent(BUG, "  ").lstrip() + "=====\n",
    "on a progress bar's line": BAR + BUG,
    "on a progress bar's line, with torch's prefix": BAR + textwrap.indent(BUG, "[rank0]: "),
    "in a DataLoader worker": (
        traceback("ValueError: Caught ValueError in DataLoader worker process 0.")
        + "Original "
        + traceback("ValueError: bad row", frames=4)
    ),
}


@pytest.mark.parametrize("where", OUTPUTS)
def test_the_exception_is_found(where):
    failure = diagnose(1, OUTPUTS[where], False, None)
    assert failure["summary"] == "raised ValueError: bad row"
    assert '  File "train.py", line 3' in failure["message"]


@pytest.mark.parametrize(
    ("program", "summary"),
    [
        ("1 / 0", "raised ZeroDivisionError: division by zero"),
        ("try: {}[1]\nexcept KeyError as e: raise OSError('outer') from e", "raised OSError: outer"),
        ("def f(:", "raised SyntaxError: "),
        ("if 1:\npass", "raised IndentationError: "),
        ("raise SystemExit('no data')", "exited with code 1: no data"),
    ],
)
def test_what_python_really_prints(program, summary):
    ended = subprocess.run([sys.executable, "-I", "-S", "-c", program], capture_output=True, text=True)
    assert diagnose(ended.returncode, ended.stderr, False, None)["summary"].startswith(summary)


@pytest.mark.parametrize(("code", "ending"), [(2, (2, None)), (-11, (None, "SIGSEGV")), (-99, (None, "signal 99"))])
def test_an_ending_is_a_code_or_a_signal(code, ending):
    failure = diagnose(code, "", False, None)
    assert (failure.get("exitCode"), failure.get("signal")) == ending


@pytest.mark.parametrize("retry", [False, True])
def test_the_programs_own_cause_wins(retry):
    failure = diagnose(1, RESET, False, {"reason": "NoBucket", "message": "no bucket runs", "retry": retry})
    assert (failure["reason"], failure["message"], failure["fatal"]) == ("NoBucket", "no bucket runs", not retry)


def test_a_long_traceback_keeps_its_end():
    message = diagnose(1, traceback("ValueError: bad row", 500), False, None)["message"]
    assert (message.endswith("ValueError: bad row"), len(message)) == (True, MAX_MESSAGE)


def test_the_order_of_blame_is_the_operators():
    assert list(KINDS) == [kind for kind in Kind if kind not in (Kind.REQUEST, Kind.DISRUPTION, Kind.RESIZE, Kind.HANG)]


@pytest.mark.parametrize(("raised", "reason"), [(True, "Exception"), (False, "ExitCode")])
def test_a_traceback_long_before_the_end_counts_only_if_it_is_known_to_have_ended_the_program(raised, reason):
    output = 'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: old\n' + "more\n" * 40
    assert diagnose(1, output, False, None, raised)["reason"] == reason
