from types import SimpleNamespace

import pytest

from trainyard.api.failure import Failure
from trainyard.api.reasons import Reason
from trainyard.api.status import AttemptRecord
from trainyard.client import Event, Job, LogLine, Phase, Spec, Status
from trainyard.views.advice import advice
from trainyard.views.explanation import gather
from trainyard.views.timeline import timeline
from trainyard.views.tracebacks import whole_traceback


def job(**status):
    spec = Spec(script="a.py", nodes=20, processes_per_node=4)
    return Job("job", "ns", "uid", spec, Status(observed_generation=1, **status))


def test_advice_reads_the_error_and_notices_an_absent_operator():
    failure = Failure(reason="Exception", message="ModuleNotFoundError: No module named 'peft.x'")
    assert "holds peft" in advice(job(phase=Phase.FAILED, reason="Exception", last_failure=failure), [], 0)[0]
    assert "No operator" in advice(Job("job", "ns", "uid", Spec(), Status()), [], 60)[0]


@pytest.mark.parametrize(
    "error",
    ["module 'torch._C' has no attribute '_cuda_setDevice'", "Distributed package doesn't have NCCL built in"],
)
def test_a_script_that_needs_cuda_is_told_to_ask_for_gpus(error):
    failed = job(phase=Phase.FAILED, reason="Exception", last_failure=Failure(reason="Exception", message=error))
    assert "--gpus" in advice(failed, [], 0)[0]


def test_the_log_completes_only_the_traceback_that_the_status_ends():
    lines = ["Traceback (most recent call last):", "  a", "  b", "KeyError: 1", "Traceback (most recent call last):"]
    log = [LogLine(f"[rank 1] {line}\n".encode(), "pod", 0, 0) for line in [*lines, "OSError"]]
    failure = Failure(reason="Exception", message="  b\nKeyError: 1", pod="pod")
    assert whole_traceback(failure, log) == "\n".join(lines[:4])
    assert whole_traceback(failure.but(message="Other"), log) == "Other"


@pytest.mark.parametrize(("count", "cut"), [(100, False), (101, True)])
def test_a_long_traceback_loses_its_middle(count, cut):
    lines = ["Traceback (most recent call last):", *["  frame"] * (count - 2), "KeyError: 1"]
    log = [LogLine(line.encode(), "pod", 0, 0) for line in lines]
    shown = whole_traceback(Failure(reason="Exception", message=lines[-1], pod="pod"), log).splitlines()
    assert shown == ([*lines[:50], "...", *lines[-50:]] if cut else lines)


@pytest.mark.parametrize(("count", "found"), [(2000, True), (2001, False)])
def test_a_traceback_is_sought_in_the_last_2000_lines(count, found):
    lines = ["Traceback (most recent call last):", "  frame", "KeyError: 1"]
    log = [LogLine(line.encode(), "pod", 0, 0) for line in [*lines, *["later"] * (count - 3)]]
    failed = job(last_failure=Failure(reason="Exception", message=lines[-1], pod="pod"))
    client = SimpleNamespace(get=lambda _: failed, events=lambda _: [], logs=lambda _, rank, tail: log[-tail:])
    assert gather(client, "job").traceback.splitlines() == (lines if found else lines[-1:])


def test_ranks_that_trained_alone_are_explained_after_a_success_and_after_the_events_have_expired():
    done = job(phase=Phase.SUCCEEDED, reason="Completed", warnings=["SmallRequests", "RanksIndependent"])
    assert advice(done, [], 0) == [Reason.RANKS_INDEPENDENT.remedy]


def test_a_running_job_gets_advice_on_its_warnings_and_none_on_its_past():
    events = [Event(0, reason, "", True) for reason in ("Unschedulable", "ColdStart", "MadeUp", "ColdStart")]
    assert advice(job(phase=Phase.RUNNING, reason="Training"), events, 0) == [Reason.COLD_START.remedy]


def test_a_reason_of_the_programs_own_points_to_its_log():
    failed = job(phase=Phase.FAILED, reason="MadeUp", last_failure=Failure(reason="MadeUp", message="{odd}"))
    assert advice(failed, [], 0) == ["Follow the message above. The output may say more: trainyard logs job -n ns"]


@pytest.mark.parametrize(
    ("reason", "warns"),
    [("Resizing", False), ("Refreshing", False), ("Suspended", False), ("Evicted", True), ("MadeUp", True)],
)
def test_the_timeline_warns_only_of_an_attempt_that_ended_in_a_fault(reason, warns):
    time = "2030-01-01T00:00:00Z"
    attempt = AttemptRecord(number=1, nodes=1, start_time=time, end_time=time, reason=reason, message="")
    assert timeline(job(attempts=[attempt]), [])[-1].warning == warns
