"""Missing lines are named, and no others. tests/e2e/test_rotation.py does the same with a real kubelet."""

import threading
from dataclasses import replace

import pytest

from tests.client.test_log_cursor import entry
from trainyard.api.model import timestamp
from trainyard.api.status import Condition
from trainyard.client import Job, Phase, Pod, Spec, Status, Unreachable
from trainyard.client.errors import Silent
from trainyard.client.feed import Stop
from trainyard.client.logs import beginning, pod_log
from trainyard.client.logs.gaps import Continuity, Gap
from trainyard.client.logs.pod_log import PodLog

BEGUN, OUTPUT = b"[trainyard] Starting attempt 1", b"[rank 0] x"
RUNNING = Condition(type="Running", status="True", reason="Training", message="", last_transition_time=timestamp(10))
JOB = Job("job", "ns", "uid", Spec(script="a.py"), Status(phase=Phase.RUNNING, reason="Training", conditions=[RUNNING]))
POD = Pod("job-0", 0, "worker", "host", "Running", started=True, ended=False, created=5)


def file(*times):
    return [entry(time, 0, BEGUN if time == 1 else OUTPUT) for time in times]


def story(lines):
    return [("gap" if b"are missing" in line.data else "maybe") if line.gap else int(line.time) for line in lines]


class Kubelet:
    """Each round is a file and how following it ends. After the last, the pod has ended and has that file."""

    def __init__(self, *rounds):
        self._rounds, self._at = rounds, -1

    def request(self, *_):
        self._at += 1
        status = {"phase": "Succeeded" if self._at == len(self._rounds) else "Running"}
        return {"metadata": {"name": POD.name, "labels": {}}, "spec": {}, "status": status}

    def stream(self, path, stop, follow=None, tailLines=None, **_):
        lines, ending = self._rounds[min(max(self._at, 0), len(self._rounds) - 1)]
        yield from lines[-int(tailLines or 0) :]
        if follow and ending:
            raise ending("it ended")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(pod_log, "PAUSE_SECONDS", 0)


@pytest.mark.parametrize(
    ("head", "has_run", "lost"),
    [
        ([(1, BEGUN), (9, OUTPUT)], True, False),
        ([(1, b"Collecting peft"), (500, BEGUN)], True, False),
        ([(1, OUTPUT), (1.01, BEGUN)], True, False),
        ([(1, b"Collecting peft")], False, False),
        ([], False, False),
        ([], True, True),
        ([(1, b"a command's line")], True, True),
        ([(1, OUTPUT)], False, True),
        ([(1, OUTPUT), (3, b"[trainyard] Starting attempt 2")], False, True),
        ([(1, b"[trainyard] The program exited with 1"), (1, b"[trainyard] Starting attempt 2")], False, True),
        ([(1, b"x" * 2**20), (2, BEGUN)], False, False),
        ([(1, b"x" * 2**20), (1, b"x"), (2, BEGUN)], False, True),
    ],
)
def test_a_lost_beginning(head, has_run, lost):
    assert beginning.is_lost(head, has_run) == lost


def test_only_a_member_is_known_to_have_run():
    newcomer, replaced = replace(POD, created=11), replace(POD, state="Terminating")
    assert [beginning.has_run(JOB, pod) for pod in (POD, newcomer, replaced)] == [True, False, False]
    assert not beginning.has_run(replace(JOB, status=Status()), POD)


@pytest.mark.parametrize(
    ("times", "tail", "told"),
    [
        ((1, 2), None, [1, 2]),
        ((1, 2), 5, [1, 2]),
        ((7, 8), None, ["gap", 7, 8]),
        ((7, 8), 2, [7, 8]),
        ((7, 8), 3, ["gap", 7, 8]),
        ((), None, ["gap"]),
    ],
)
def test_a_gap_at_the_start_is_named_if_the_lines_were_asked_for(times, tail, told):
    assert story(PodLog(Kubelet((file(*times), None)), JOB, POD, tail).so_far(Stop())) == told


@pytest.mark.parametrize(
    ("rounds", "told"),
    [
        pytest.param([((1, 2), Unreachable), ((1, 2, 30), None)], [1, 2, 30], id="broken, not rotated"),
        pytest.param([((1, 2), Unreachable), ((30,), None)], [1, 2, "maybe", 30], id="broken and rotated"),
        pytest.param([((1, 2), Unreachable), ((), None)], [1, 2, "maybe"], id="broken, with an empty last file"),
        pytest.param([((1, 2), Unreachable), ((), Silent), ((300,), None)], [1, 2, "maybe", 300], id="told once"),
        pytest.param([((1, 2), None), ((30,), None)], [1, 2, 30], id="followed to the file's end"),
        pytest.param([((1, 2), Silent), ((), Silent), ((300,), None)], [1, 2, 300], id="idle while rotated"),
        pytest.param([((1, 2), Silent), ((92,), None)], [1, 2, 92], id="idle until the next line"),
        pytest.param([((1, 2), Silent), ((30,), None)], [1, 2, "maybe", 30], id="dead and not idle"),
    ],
)
def test_a_new_stream_after_rotation(rounds, told):
    kubelet = Kubelet(*((file(*times), ending) for times, ending in rounds))
    assert story(PodLog(kubelet, JOB, POD, None).follow(Stop())) == told


def test_a_reader_that_is_a_file_behind_is_told_and_gets_nothing_twice(monkeypatch):
    monkeypatch.setattr(pod_log, "LOOK_SECONDS", 0.001)
    kubelet, starts, looked = Kubelet((file(1, 2, 40, 45, 40, 45, 50), None)), [20, 40], threading.Event()
    whole = kubelet.stream

    def stream(*given, limitBytes=None, **query):
        if limitBytes and not starts:
            looked.set()
        yield from file(starts.pop(0) if starts else 40) if limitBytes else whole(*given, **query)

    kubelet.stream = stream
    lines = PodLog(kubelet, JOB, POD, None).follow(Stop())
    assert next(lines).time == 1
    assert looked.wait(10)
    assert story(lines) == [2, "gap", 40, 45, 50]


@pytest.mark.parametrize(
    ("starts", "size", "gap"),
    [([20], 10, Gap(2, 40)), ([40], 10, None), ([20], 20_000, None), ([20, 40], 20_000, Gap(2, 40))],
)
def test_a_file_may_begin_within_a_long_line(starts, size, gap):
    continuity = Continuity()
    continuity.gap_before(2, size, place_lost=False)
    for start in starts:
        continuity.file_starts_at(start)
    assert not continuity.repeats(40)
    assert continuity.gap_before(40, 10, place_lost=False) == gap
