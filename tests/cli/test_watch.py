"""A watch that begins after a fault tells the past before the present."""

from types import SimpleNamespace

import pytest

from tests.waiting import eventually
from trainyard.api.model import timestamp
from trainyard.cli.terminal.printers import StatusPrinter
from trainyard.client import Job, following

STORY = [
    ("Running", "Started", "Attempt 1 is running."),
    ("Restarting", "Exception", "Rank 0 raised."),
    ("Running", "Started", "Attempt 2 is running."),
    ("Succeeded", "Completed", "All ranks finished."),
]


def job_at(step):
    phase, reason, message = STORY[step]
    metadata = {"name": "a", "namespace": "b", "uid": "u", "resourceVersion": str(step), "generation": 1}
    status = {"phase": phase, "reason": reason, "message": message}
    return {"metadata": metadata | {"creationTimestamp": timestamp(0)}, "spec": {"script": "a.py"}, "status": status}


def events_until(step):
    return [
        {"metadata": {"name": f"a.{at}"}, "lastTimestamp": timestamp(at), "reason": reason, "message": message}
        for at, (_, reason, message) in enumerate(STORY[: step + 1])
    ]


@pytest.mark.parametrize("first_read", [0, 1, 2])
def test_attempts_are_told_in_order_and_once(monkeypatch, first_read):
    """The job may also move on between the first look at it and the look at its Events."""
    replayed = []

    def watch(connection, path, stop, *_, **__):
        if path.endswith("events"):
            yield from ((body, False) for body in events_until(2))
            replayed.append(True)
        elif path.endswith("trainingjobs"):
            eventually(lambda: replayed, "the Events")
            yield job_at(3), False

    monkeypatch.setattr(following, "watch", watch)
    cluster, told = SimpleNamespace(request=lambda *_: job_at(2), items=lambda *_, **__: events_until(2)), []
    update = following.Follower(cluster, Job.parse(job_at(first_read)), details=True).updates()
    StatusPrinter("a", tell=lambda text, _: told.append(text)).follow(update)
    assert told == [f"{reason}: {message}" for _, reason, message in STORY]
