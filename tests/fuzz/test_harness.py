import itertools

import pytest

from tests.fuzz import harness


def test_a_parser_that_allocates_what_its_input_claims_is_caught():
    def refusing():
        try:
            bytearray(2 * harness.MEMORY)
        except MemoryError:
            raise ValueError("too large") from None

    with pytest.raises(AssertionError, match="cap on memory"):
        harness.outcome(refusing, ValueError)


def test_a_parser_that_never_ends_is_caught(monkeypatch):
    monkeypatch.setattr(harness, "CPU_SECONDS", 0.05)
    with pytest.raises(harness.OverCap):
        harness.outcome(lambda: [None for number in itertools.count() if number < 0], Exception)
