"""The budget for writes of progress, and what one job's errors mean for the others."""

from types import SimpleNamespace

import pytest

from tests.controller.world import SETTINGS
from trainyard.cluster import worker
from trainyard.cluster.client import ApiError
from trainyard.cluster.state import JobState, State


def test_progress_waits_for_its_jobs_turn_and_for_a_slot_among_all(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 100)
    monkeypatch.setattr(worker, "time", clock)
    workers, jobs = worker.Workers(None, State(), SETTINGS), [JobState(None) for _ in range(21)]
    assert [workers._progress_delay(job) for job in jobs] == pytest.approx([place / 20 for place in range(21)])
    clock.monotonic = lambda: 104
    assert (workers._progress_delay(jobs[0]), workers._progress_delay(jobs[20])) == (1, 0)
    clock.monotonic = lambda: 105
    assert workers._progress_delay(jobs[0]) == 0


def test_one_jobs_timeout_excuses_no_agents_silence():
    state = State()
    state.listening_since = 0
    worker.Workers(None, state, SETTINGS)._log_error(ApiError(0, "timed out"), None)
    assert state.listening_since == 0
