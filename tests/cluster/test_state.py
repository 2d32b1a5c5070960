"""When a new leader begins to count the agents' silence."""

from types import SimpleNamespace

import pytest

from trainyard.cluster import state as module
from trainyard.cluster.state import UNREACHED_SECONDS, State


@pytest.mark.parametrize(
    ("after_outage", "first_report", "since"),
    [(False, 30, 29), (False, None, UNREACHED_SECONDS - 1), (True, 30, UNREACHED_SECONDS - 1)],
)
def test_silence_counts_only_once_some_agent_has_found_the_leader(monkeypatch, after_outage, first_report, since):
    clock = SimpleNamespace(time=lambda: 1000)
    monkeypatch.setattr(module, "time", clock)
    state = State()
    with state.term(after_outage):
        for second in range(200):
            clock.time = lambda second=second: 1000 + second
            if second == first_report:
                state.note_report()
            state.tick()
    assert state.listening_since == 1000 + since
