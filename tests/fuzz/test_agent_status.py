"""Whatever a program says, and however it says it, the operator accepts the agent's report."""

import contextlib
import io
import json
import os
import re
import signal
import tempfile
import zlib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import VALUES, capped, damaged_bytes, damaged_document
from trainyard.channel.endpoints import MAX_BODY_BYTES
from trainyard.protocol.reports import Report
from trainyard_agent import JobError, reporting
from trainyard_agent.in_rank import status_file, status_lines
from trainyard_agent.logs import pattern_reader
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.progress import kubeflow
from trainyard_agent.progress.step_timing import step_timing
from trainyard_agent.progress.summary import Progress
from trainyard_agent.supervisor.faults import diagnosis
from trainyard_submitter.remote_log import Relay

ERROR = {"reason": "NoData", "message": "there is none", "retry": False}
STATUS = {"rank": 1, "at": 9.5, "step": 5, "totalSteps": 9, "samplesPerSecond": 2.5, "busy": 0, "etaSeconds": 4}
STATUS |= {"firstAt": 1.5, "firstStep": 1, "movedAt": 3.5, "steppedAt": 9.5, "raisedAt": 4.5, "output": "/model"}
STATUS |= {"metrics": {"loss": "1"}, "warnings": {"Slow": "a disk"}, "failure": ERROR, "lastError": ERROR}
STATUS |= {"checkpoint": {"uri": "/a", "step": 4}, "resumed": {"uri": "/b", "step": 0, "job": "first"}}
METRICS = [{"name": name, "value": "7"} for name in ("current_step", "total_steps", "train_loss")]
UPDATE = {"trainerStatus": {"progressPercentage": 50, "estimatedRemainingSeconds": 3, "metrics": METRICS}}
PATTERN = re.compile(r"step (?P<step>[^/]*)/(?P<total>\S*) (?P<samples_per_second>\S*) loss=(?P<loss>.*)")


def encoded(document):
    return json.dumps(document).encode()


def damaged(document):
    return st.one_of(damaged_document(document).map(encoded), damaged_bytes(encoded(document)))


@contextlib.contextmanager
def in_a_job(rank="0"):
    status = reporting._ProcessStatus()
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(reporting, "_status", status),
        mock.patch.object(reporting, "faulthandler") as handler,
        mock.patch.dict(os.environ, {status_file.FOLDER_VARIABLE: folder, "RANK": rank}),
        capped(),
    ):
        yield Progress(folder, Redactor({}), newest_wins=True)
    for descriptor in filter(None, [status._descriptor, *(call.args[1] for call in handler.register.call_args_list)]):
        os.close(descriptor)


def accepted(progress):
    """The report as the operator reads it."""
    progress.refresh()
    failure = diagnosis.diagnose(1, "", False, progress.failure_named_by(None))
    stacks = [{"rank": status["rank"], "place": ""} for status in progress.statuses.values()]
    state = dict(progress.for_report(), pace=step_timing(progress.statuses, 1, 20), failure=failure, stacks=stacks)
    body = json.dumps(state | {"sequence": 1, "address": "10.0.0.1"}, ensure_ascii=False).encode(errors="replace")
    assert len(body) <= MAX_BODY_BYTES
    return Report.model_validate_json(body)


@given(damaged(STATUS))
@example(b"[" * 5000)
@example(encoded({"step": 1}))
@example(encoded(STATUS | {"step": -1}))
@example(encoded(STATUS | {"movedAt": 0}))
def test_a_damaged_status_with_a_right_checksum(body):
    with in_a_job() as progress:
        for name in ("1.note", "copy.note"):
            Path(progress._folder, name).write_bytes(b"%08x %s\n" % (zlib.crc32(body), body))
        reporting.report(sound="yes")
        assert accepted(progress).progress.metrics["sound"] == "yes"


@given(st.lists(VALUES, min_size=9, max_size=9), st.sampled_from(["0", "-1", "", "first"]))
@example([0] * 8 + ["A" * 300_000], "0")
def test_any_arguments_of_the_calls(values, rank):
    step, total, uri, taken, speed, metric, job, text, reason = values
    with in_a_job(rank) as progress:
        reporting.report_resumed(uri, taken, job)
        reporting.report(step, total, uri, checkpoint_step=taken, output=text, samples_per_second=speed, loss=metric)
        reporting.warn(reason, text)
        reporting.report_failure(JobError(reason, text))
        reporting.report(sound="yes")
        report = accepted(progress)
    assert (report.progress.metrics["sound"], report.failure.fatal) == ("yes", True)


@given(
    damaged_document(STATUS).map(status_lines.encode) | damaged_bytes(b"(Actor pid=7) " + status_lines.encode(STATUS))
)
@example(b"(pid=1, ip=" * 3000 + status_lines.encode(STATUS))
def test_a_damaged_status_in_a_remote_log(line):
    output = io.BytesIO()
    with in_a_job() as progress:
        Relay(output).feed(f"{line.decode(errors='replace')}\n{status_lines.encode({'at': 2**52, 'step': 8}).decode()}")
        assert accepted(progress).progress.step == 8
    assert status_lines.START.encode() not in output.getvalue()


@given(st.lists(damaged(UPDATE), min_size=1, max_size=2))
def test_damaged_posts_of_kubeflows_callback(bodies):
    server = SimpleNamespace(token="t", on_step=json.dumps)
    kubeflow.Server.forget(server)
    with in_a_job() as progress:
        for body in bodies:
            before, headers = server.status, {"Content-Length": str(len(body)), "Authorization": "Bearer t"}
            code = kubeflow._Handler._take(SimpleNamespace(server=server, headers=headers, rfile=io.BytesIO(body)))
            assert code == (400 if server.status is before else 200)
            progress.take(0, server.status)
            shown = accepted(progress).progress
            assert len(shown.metrics if shown else {}) == len(server.status["metrics"])


@given(damaged_bytes(b"\x1b[32mstep 1,200/2_000 3.5 loss=0.25\x1b[0m"))
@example(b"step -1/" + b"9" * 4000 + b" inf loss=nan")
def test_a_damaged_line_for_the_log_pattern(line):
    previous = signal.signal(signal.SIGVTALRM, pattern_reader._give_up)
    try:
        with in_a_job() as progress:
            pattern_reader.scan(PATTERN, [line])
            accepted(progress)
            pattern_reader.scan(PATTERN, [b"step 7/9 1 loss=2"])
            shown = accepted(progress).progress
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert (shown.step, shown.total_steps, shown.metrics) == (7, 9, {"loss": "2"})
