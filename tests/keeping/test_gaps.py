"""The notes on attempts of which a node's output never reached the store."""

import pytest

from trainyard.api.status import Status
from trainyard.client.kept import logs
from trainyard.client.logs.from_history import are_the_first
from trainyard.client.ranks import Choice
from trainyard.client.records import Pod
from trainyard_store import job_records, segments
from trainyard_store.job_folder import JobFolder

START = {"nodes": 1, "startTime": "1970-01-01T00:01:40Z"}


def status_in(attempt):
    attempts = [START | {"number": number} for number in range(1, attempt + 1)]
    return {"phase": "Failed", "attempt": attempt, "attempts": attempts[-10:]}


def missing(folder, attempts, live=()):
    lines = logs.lines(Status.model_validate(status_in(attempts)), folder, Choice(), live=live)
    return [int(str(line).split()[4]) for line in lines if line.gap]


def test_an_attempt_that_the_status_has_forgotten_is_named_too(tmp_path):
    folder, metadata = JobFolder.at(str(tmp_path)), {"name": "a", "namespace": "b", "uid": "c"}
    for attempt in set(range(1, 26)) - {2, 15, 24}:
        job_records.write(folder, {"metadata": metadata, "spec": {}, "status": status_in(attempt)})
        line = b"1.0 0 out F hello\n"
        segments.write(folder.stream(attempt, segments.LOG), segments.Segment(0, "pod", 0, len(line)), line)
    assert missing(folder, 25) == [2, 15, 24]


def test_attempts_from_before_the_job_had_a_store_are_named(tmp_path):
    folder, line = JobFolder.at(str(tmp_path)), b"1.0 0 out F hello\n"
    segments.write(folder.stream(4, segments.LOG), segments.Segment(0, "pod", 0, len(line)), line)
    status = Status.model_validate(status_in(4) | {"attempts": status_in(4)["attempts"][2:]})
    shown = [str(line).split(" are missing")[0] for line in logs.lines(status, folder, Choice())]
    assert shown == [*(f"[trainyard] Lines of attempt {number}" for number in (1, 2, 3)), "[rank 0] hello"]


@pytest.mark.parametrize(("created", "expected"), [(100, []), (101, [1])])
def test_only_a_pod_that_was_there_can_stand_in_for_the_store(tmp_path, created, expected):
    pod = Pod("pod", 0, "worker", "node", "Error", started=True, ended=True, created=created)
    assert missing(JobFolder.at(str(tmp_path)), 1, [pod]) == expected


@pytest.mark.parametrize(
    ("status", "created", "expected"),
    [
        (status_in(3), 100, True),
        (status_in(3), 101, False),
        (status_in(11), 51, True),
        (status_in(11), 100, False),
        ({"attempt": 1}, 100, True),
        ({"attempt": 2}, 51, True),
        ({"attempt": 2}, 100, False),
    ],
)
def test_replaced_pods_are_noticed_also_in_a_status_of_the_first_release(status, created, expected):
    pod = Pod("pod", 0, "worker", "node", "Running", started=True, ended=False, created=created)
    assert are_the_first([pod], Status.model_validate(status | {"startTime": "1970-01-01T00:00:50Z"})) == expected
