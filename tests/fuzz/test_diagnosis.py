"""The end of a process's error output."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agent.test_diagnosis import BAR, BUG, OUTPUTS, traceback
from tests.fuzz.harness import capped, damaged_bytes
from trainyard.protocol.reports import RankFailure
from trainyard_agent.logs.relay import TAIL
from trainyard_agent.supervisor.faults import stacks
from trainyard_agent.supervisor.faults.diagnosis import MAX_MESSAGE, diagnose, last_words

SAMPLES = [*OUTPUTS.values(), traceback("ray.exceptions.RayTaskError(KeyError): f") + BUG, traceback("E" * 3000)]
PIECES = st.text() | st.sampled_from(SAMPLES)
DAMAGED = st.sampled_from(SAMPLES).flatmap(lambda text: damaged_bytes(text.encode()))


def check(code, output, raised):
    with capped():
        failure = diagnose(code, output, False, None, raised)
        assert len(last_words(output)) <= len(output)
        assert 0 < len(stacks.place(output)["place"]) <= stacks.MAX_PLACE
    accepted = RankFailure.model_validate_json(json.dumps(failure))
    assert (accepted.exit_code is None) != (accepted.signal is None)
    assert 0 < len(failure["summary"]) <= 512
    assert len(failure["message"]) <= MAX_MESSAGE


@given(
    st.sampled_from([-9, -6, 1, 2, 137]),
    st.lists(PIECES | DAMAGED.map(lambda data: data.decode(errors="replace")), max_size=4).map("".join),
    st.booleans(),
)
def test_any_output_gives_a_short_cause(code, output, raised):
    check(code, output, raised)


@pytest.mark.parametrize(
    "piece",
    ["\n", " \n", "\r", "\x1b[1", "  File a\n", "Traceback (most recent call last):\n", "aError.", BAR],
    ids=repr,
)
def test_a_whole_tail_of_one_piece_takes_little_time(piece):
    check(1, traceback("ray.exceptions.RayTaskError") + piece * (TAIL // len(piece)), True)
