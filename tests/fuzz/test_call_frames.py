"""Truncated, oversized and garbled frames of a warm cluster's calls, at the agent and at the client."""

import contextlib
import io
import json
import tempfile
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import capped, damaged_bytes, damaged_document, outcome
from trainyard.client import TrainyardError
from trainyard.client.pods import line
from trainyard.protocol.reports import Calls as CallsReport
from trainyard_agent import messages
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.supervisor import control_socket
from trainyard_agent.supervisor.calls import calls
from trainyard_agent.supervisor.launch import Launch
from trainyard_agent.supervisor.orders import Order

ATTEMPT = 777
START = {"operation": "start", "id": "a1", "name": "f", "attempt": ATTEMPT, "version": None, "after": [None]}
START |= {"everyRank": False}
FUNCTION = START | {"kind": "function", "size": 3}
PROGRAM = START | {"kind": "program", "words": ["script", "a.py"], "variables": {"A": "b"}}
INSTALL = START | {"kind": "install", "lines": ["six"], "requirements": "cd"}
CHANGED = [{"name": "d/a.py", "mode": 0o100644, "link": None, "size": 3, "digest": "ab"}]
UPDATE = {"operation": "update", "tools": {"b.py": ""}, "removed": ["c.py"], "changed": CHANGED, "size": 3}
UPDATE |= {"version": "ef", "isAll": True}
RAISED = {"id": "a1", "state": "raised", "line": "KeyError", "traceback": "Traceback"}
TAKE = {"operation": "take", "rank": 0, "attempt": 0, "outcome": RAISED}  # a rank of the present attempt would wait
NEWS = {"operation": "news", "id": "a1", "cursor": 0, "cancel": True}
RESTART = {"operation": "restart", "attempt": ATTEMPT, "why": "A script is to run."}
UPLOAD = {"operation": "upload", "id": "a2", "size": 3}
HELLO, ANSWER = {"protocol": 1, "python": "3.11.2", "size": 0}, {"state": "ended", "size": 3}


def frame(header):
    return (
        json.dumps(header).encode()
        + b"\n"
        + b"abc" * (isinstance(header, dict) and "size" in header and header["size"] != 0)
    )


def damaged_frame(header):
    cut = st.integers(0, len(frame(header))).map(lambda end: frame(header)[:end])
    return damaged_document(header).map(frame) | damaged_bytes(frame(header)) | cut


class Stream(io.RawIOBase):
    """A connection whose other side has sent this and then closed its half."""

    def __init__(self, data):
        self.readinto, self.sent = io.BytesIO(data).readinto, bytearray()

    def readable(self):
        return True

    writable = readable

    def write(self, data):
        self.sent += data
        return len(data)


def converse(operations, data):
    """Return the agent's answers."""
    stream, connection = Stream(data), MagicMock()
    connection.makefile.return_value = io.BufferedRWPair(stream, stream)
    control_socket._converse(connection, operations)
    return list(map(json.loads, stream.sent.splitlines()))


@pytest.fixture(autouse=True, scope="module")
def no_waits():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOLD_SECONDS", "REPORTED_SECONDS", "UNFETCHED_SECONDS"):
            patch.setattr(calls, name, 0)
        patch.setenv("TRAINYARD_RUN", "run")
        yield


def start_processes(program, variables):
    """Do what the agent does with a client's words and variables, short of starting a process."""
    Redactor({}).learn({**variables})
    assert all(
        isinstance(text, str) for text in (*variables.values(), *(program.expanded(variables) if program else ()))
    )
    assert not program or program.words


@given(
    st.one_of([st.tuples(damaged_frame(first)) for first in (FUNCTION, PROGRAM, INSTALL, UPDATE, UPLOAD, RESTART)])
    | st.tuples(st.just(frame(FUNCTION)), damaged_frame(TAKE) | damaged_frame(NEWS))
)
@example([frame(UPDATE | {"removed": [None]})])
@example([frame(PROGRAM | {"variables": {"A": None}})])
@example([frame(PROGRAM | {"words": []})])
@example([frame({name: value for name, value in FUNCTION.items() if name != "everyRank"})])
@example([frame(FUNCTION), frame(TAKE | {"outcome": RAISED | {"traceback": None}})])
@example([frame(FUNCTION), frame(TAKE | {"outcome": {"id": "a1", "state": "raised"}})])
@example([frame(FUNCTION), frame(TAKE | {"rank": -1})])
def test_the_agent_answers_briefly_and_its_main_loop_goes_on(frames):
    attempt = SimpleNamespace(number=ATTEMPT, state="running", failures=[], processes=[])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), capped():
        launch = Launch(0, 1, 1, "module", ["ranks"], idle_seconds=60, spool=f"{folder}/spool")
        pod = calls.Calls(launch, Mock(), Redactor({}), lambda: None)
        pod._output.close()
        pod.follow(Order(), attempt, start_processes, True)
        for data in frames:
            answers = converse(pod.operations, data)
            assert answers or b"\n" not in data or b'"size"' in data
            assert all(len(answer.get("error", "")) < 2000 for answer in answers)
            pod.follow(Order(), attempt, start_processes, True)
            pod.notice({})
            CallsReport.model_validate(pod.for_report())
        assert "error" not in converse(pod.operations, frame({"operation": "survey"}))[0]


def ask(data):
    access = SimpleNamespace(open=lambda _: Stream(data))
    return outcome(lambda: line.Line(access, SimpleNamespace(name="lab-0")).ask("news"), TrainyardError, "lab-0")


@given(
    st.tuples(damaged_frame(HELLO), st.just(frame(ANSWER))) | st.tuples(st.just(frame(HELLO)), damaged_frame(ANSWER))
)
def test_the_client_gets_a_whole_answer_or_names_the_pod(frames):
    if isinstance(answer := ask(b"".join(frames)), dict):
        assert answer["attached"].tell() == answer["size"]


@pytest.mark.parametrize("past", [0, 1])
def test_the_limit_on_a_header_is_exact_on_both_sides(monkeypatch, past):
    monkeypatch.setattr(messages, "MAX_HEADER", 100)
    data = b'{"operation": "hello", "size": 0}\n'.rjust(100 + past)
    [answer] = converse({"hello": lambda *_: {}}, data)
    for said in (answer.get("error", ""), str(ask(frame(HELLO) + data))):
        assert ("longer than 100 bytes" in said) == past
