"""Output on its way through a real pipe to the sinks."""

import os
import queue
import tempfile
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.waiting import eventually
from trainyard_agent.logs.pod_log import PodLog
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.logs.relay import CHUNK, TAIL, Relay
from trainyard_agent.logs.sinks import MAX_BYTES, MAX_MESSAGES, STDERR, STDOUT, Output, Sink

SECRET = b"correct-horse-battery"


class Recorder(Sink):
    """Keeps what it is given, and writes only while `unblocked` is set."""

    def __init__(self, blocked=False):
        self.written, self.unblocked = queue.Queue(), threading.Event()
        if not blocked:
            self.unblocked.set()
        super().__init__()

    def write(self, output):
        self.unblocked.wait()
        self.written.put(output)

    write_gap = write


def start(*sinks, rank=0, stream=STDERR):
    return Relay(Redactor({"HF_TOKEN": SECRET.decode()}), sinks, rank, stream)


def finish(relay, data=b""):
    with open(relay.pipe, "wb") as pipe:
        pipe.write(data)
    relay.join(10)
    assert not relay.is_alive()


def relayed(data, rank=0):
    with tempfile.TemporaryFile() as file:
        log = PodLog(stderr=file.fileno())
        finish(start(log, rank=rank), data)
        log.close()
        assert log.flush(60)
        file.seek(0)
        return file.read()


@pytest.fixture
def live():
    """A relay, and a function that waits for what it next passes on."""
    sink = Recorder()
    relay = start(sink)
    yield relay, lambda: sink.written.get(timeout=10).data
    finish(relay)


@pytest.mark.parametrize(
    ("data", "log"),
    [
        (b"", b""),
        (b"a\n\nb\n", b"[rank 0] a\n[rank 0] \n[rank 0] b\n"),
        (b"unfinished", b"[rank 0] unfinished\n"),
        (b"a\r\n", b"[rank 0] a\r\n"),
        (b"1%\r2%\r", b"[rank 0] 1%\r[rank 0] 2%\r"),
        (b"\xff\xfe\x00\x0c\x85\n", b"[rank 0] \xff\xfe\x00\x0c\x85\n"),
    ],
)
def test_each_line_has_its_rank(data, log):
    assert relayed(data) == log


@settings(max_examples=50)
@given(st.binary())
def test_a_commands_output_passes_byte_for_byte(data):
    assert relayed(data + b"\n", rank=None) == data + b"\n"


def test_a_progress_bar_shows_while_it_moves(live):
    relay, passed_on = live
    os.write(relay.pipe, b"10%\r")
    assert passed_on() == b"10%\r"


def test_a_secret_written_in_two_parts_is_hidden(live):
    relay, passed_on = live
    os.write(relay.pipe, b"first\n" + SECRET[:9])
    assert passed_on() == b"first\n"
    os.write(relay.pipe, SECRET[9:] + b"\n")
    assert passed_on() == b"[redacted]\n"


def test_an_endless_line_is_not_held_back(live):
    relay, passed_on = live
    os.write(relay.pipe, b"x" * 2 * CHUNK)
    assert len(passed_on()) >= CHUNK


def test_a_long_line_has_one_prefix_and_no_secret_at_any_cut():
    count = 30_000
    assert relayed(SECRET * count + b"\n") == b"[rank 0] " + b"[redacted]" * count + b"\n"


def test_the_tail_is_bounded_and_redacted():
    relay = start(Recorder())
    finish(relay, b"line\n" * TAIL + SECRET)
    assert len(relay.tail) == TAIL
    assert relay.tail.endswith(b"line\n[redacted]\n")


def test_ranks_never_share_a_line(tmp_path):
    with open(tmp_path / "log", "wb") as file:
        log = PodLog(stderr=file.fileno())
        for rank, data in [(0, b"lo"), (0, b"ng"), (1, b"short\n"), (0, b"er\n")]:
            log.write(Output(data, rank=rank, writer=rank))
    assert (tmp_path / "log").read_bytes() == b"[rank 0] long\n[rank 1] short\n[rank 0] er\n"


def test_a_log_that_cannot_be_written_does_not_block_the_rank():
    with open(os.devnull, "rb") as read_only:
        log = PodLog(stderr=read_only.fileno())
        relay = start(log)
        finish(relay, b"line\n" * CHUNK + b"end\n")
        assert log.flush(60)
    assert relay.tail.endswith(b"end\n")


def test_the_agents_messages_to_a_blocked_log_are_bounded_and_their_loss_is_told():
    source, sink = os.pipe()
    log = PodLog(stderr=sink)
    log.put(Output(b"x" * 2**20 + b"\n"))
    os.read(source, 1)
    for _ in range(MAX_MESSAGES + 5):
        log.put(Output(b"message\n"))
    with open(source, "rb") as lines:
        rest = [lines.readline() for _ in range(MAX_MESSAGES + 2)][1:]
    os.close(sink)
    assert rest[:-1] == [b"message\n"] * MAX_MESSAGES
    assert b"5 of these messages are missing" in rest[-1]


def test_every_sink_gets_each_redacted_line_with_its_rank_and_stream():
    sinks = Recorder(), Recorder()
    finish(start(*sinks, rank=3, stream=STDOUT), b"key " + SECRET + b"\n")
    for sink in sinks:
        assert sink.written.get(timeout=60)[:3] == (b"key [redacted]\n", STDOUT, 3)


def test_a_blocked_sink_holds_up_no_other_and_learns_how_many_lines_it_lost(tmp_path):
    blocked, data = Recorder(blocked=True), b"0123456789\n" * MAX_BYTES
    with open(tmp_path / "log", "wb") as file:
        log = PodLog(stderr=file.fileno())
        finish(start(blocked, log, rank=None), data)
        assert log.flush(60)
    assert (tmp_path / "log").read_bytes() == data
    blocked.unblocked.set()
    assert blocked.flush(60)
    entries = list(blocked.written.queue)
    kept = b"".join(entry.data for entry in entries if isinstance(entry, Output))
    assert len(kept) < MAX_BYTES + 3 * CHUNK
    assert kept.count(b"\n") + sum(entry for entry in entries if isinstance(entry, int)) == MAX_BYTES


def test_a_blocked_log_holds_up_the_rank_but_not_the_agent_and_loses_nothing():
    source, sink = os.pipe()
    log, data = PodLog(stderr=sink), b"0123456789\n" * MAX_BYTES
    rank = threading.Thread(target=finish, args=(start(log, rank=None), data))
    rank.start()
    eventually(lambda: not log._has_room(Output(b"", writer=rank)), "the queue to fill")
    log.put(Output(b"message\n"))
    assert rank.is_alive()
    with open(source, "rb") as lines:
        assert lines.read(len(data) + len(b"message\n")).replace(b"message\n", b"", 1) == data
    rank.join()
    os.close(sink)
