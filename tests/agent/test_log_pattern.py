"""The pattern sink and the real process behind it."""

import os

import pytest

from trainyard.api.spec import ProgressSource
from trainyard_agent.in_rank import status_file
from trainyard_agent.logs.pattern_sink import MAX_LINE, PatternSink
from trainyard_agent.logs.sinks import Output

PATTERN = r"step (?P<step>[\d,]+)(/(?P<total>[\d,]+))?( loss=(?P<loss>\S+))?|(?P<slow>(a+)+b)"


def matched(tmp_path, *chunks):
    sink = PatternSink(PATTERN, {**os.environ, status_file.FOLDER_VARIABLE: str(tmp_path)})
    for chunk in chunks:
        sink.put(Output(chunk, writer=1))
    sink.close()
    os.waitpid(sink.pid, 0)
    return status_file.read(str(tmp_path / f"{sink.pid}.note"))


@pytest.mark.parametrize(
    "output",
    [
        b"step 1/2,000 loss=9\nstep 1,200 loss=0.5\n",
        b"\rstep 1/2000\r\x1b[32mstep \x1b[1m1200\x1b[0m/2000 loss=0.5 \xff\r",
        b"step 1200/2000 loss=0.5 " + b"x" * 100_000 + b"\nnothing\n",
    ],
    ids=["plain", "bar", "long"],
)
def test_the_last_value_of_each_group_counts(tmp_path, output):
    status = matched(tmp_path, output)
    assert (status["step"], status["totalSteps"], status["metrics"]) == (1200, 2000, {"loss": "0.5"})


def test_a_line_is_cut_at_the_limit(tmp_path):
    assert matched(tmp_path, b"step 123".rjust(MAX_LINE + 1) + b"\n")["step"] == 12


def test_a_line_that_takes_for_ever_is_passed_over_with_a_warning(tmp_path):
    status = matched(tmp_path, b"a" * 80 + b"\nstep 7\n")
    assert (status["step"], list(status["warnings"])) == (7, ["LogPatternSlow"])


def test_feeding_never_waits_for_the_pattern(tmp_path):
    sink = PatternSink(PATTERN, {**os.environ, status_file.FOLDER_VARIABLE: str(tmp_path)})
    for _ in range(1000):  # days of matching
        sink.put(Output((b"a" * 80 + b"\n") * 1000, writer=1))
    assert os.waitpid(sink.pid, os.WNOHANG) == (0, 0)
    os.kill(sink.pid, 9)
    os.waitpid(sink.pid, 0)
    sink.close()


@pytest.mark.parametrize(
    ("pattern", "words"), [("(?P<step>", "not a regular expression"), (r"(\d+)", "no named group")]
)
def test_a_pattern_that_cannot_work_is_named(pattern, words):
    with pytest.raises(ValueError, match=words):
        ProgressSource(log_pattern=pattern)


def test_groups_may_be_named_as_in_other_languages():
    assert ProgressSource(log_pattern=r"(?<!x)(?<step>\d+)").log_pattern == r"(?<!x)(?P<step>\d+)"
