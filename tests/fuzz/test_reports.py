"""Whatever a pod says of itself, the job gets a status that can be stored and shown."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.controller.test_pods import parse
from tests.controller.world import World
from tests.fuzz.harness import capped, damaged_bytes, damaged_document, outcome
from tests.fuzz.storing import assert_storable, leaves
from trainyard.api import names
from trainyard.api.text import plain
from trainyard.controller.observation import ReceivedReport
from trainyard.protocol.reports import BadReport, Report

FAILURE = {
    "kind": "Error",
    "reason": "Exception",
    "summary": "raised",
    "message": "",
    "rank": 0,
    "exitCode": 1,
    "at": 5,
}
TRAINING = {
    "sequence": 9,
    "address": "10.0.0.1",
    "attempt": 1,
    "state": "running",
    "progress": {"step": 5, "totalSteps": 9, "etaSeconds": 4, "samplesPerSecond": 2.5, "metrics": {"a": "1"}, "at": 3},
    "checkpoint": {"uri": "/runs/4", "step": 4},
    "resumed": {"uri": "/runs/2", "step": 2, "job": "other"},
    "pace": {"quietSeconds": 1, "firstStepSeconds": 1, "secondsPerStep": 1},
    "output": "/runs/model",
    "warnings": {"ColdStart": "a thread runs"},
}
REPORTS = [
    TRAINING,
    TRAINING | {"state": "completed"},
    TRAINING | {"state": "idle", "failure": FAILURE},
    TRAINING | {"state": "idle", "attempt": 0, "broken": FAILURE | {"signal": "SIGKILL"}},
    TRAINING | {"pace": {"quietSeconds": 9999}, "stacks": [{"rank": 0, "place": "a.py:1"}, {"rank": 1, "place": "b"}]},
]
LONGEST = "\U0001f600" * 4096


def encoded(report):
    return json.dumps(report).encode()


def assert_harmless(status):
    assert_storable(status)
    assert all(leaf == plain(leaf) for leaf in leaves(status.to_json()) if isinstance(leaf, str))


@given(
    st.one_of([damaged_document(report).map(encoded) for report in REPORTS] + [damaged_bytes(encoded(REPORTS[2]))]),
    st.sampled_from(["PyTorch", "Ray"]),
)
@example(encoded(TRAINING | {"address": "fe80::1%\0\x1b[2J"}), "PyTorch")
@example(encoded(TRAINING | {"progress": {"metrics": {"a" * 9999: "1"}}}), "PyTorch")
@example(encoded(REPORTS[4] | {"stacks": [{"rank": n, "place": f"{n}{LONGEST[1:]}"} for n in range(8)]}), "PyTorch")
def test_a_report(data, runtime):
    report = outcome(lambda: Report.parse(data), BadReport, naming="report")
    if isinstance(report, BadReport):
        return
    world = World(runtime=runtime, nodes=1, timeouts={"progressSeconds": 60})
    with capped():
        world.operate()
        for name in world.members:
            world.kubelet(name)
        world.flush()
        for _ in range(3):
            world.now += 3
            for name in world.pods.keys() & world.members:
                joined = report.but(head=world.pods[world.members[0]].uid) if world.members[0] in world.pods else report
                world.reports[name] = ReceivedReport(joined, world.pods[name].uid, world.now)
            world.operate()
    assert len(world.statuses) > 1
    for status in world.statuses[1:]:
        assert_harmless(status)
        assert len(status.last_failure.message if status.last_failure else "") < 5000


@given(
    damaged_document({"reason": "CodeInvalid", "message": "a.py is a link", "retry": False})
    | damaged_document({"digest": "0" * 64, "version": "1"})
)
@example({"reason": "CodeInvalid", "message": "\udcff.py is a link"})  # tarfile's name for a file that is not UTF-8
@example({"reason": "\0"})
@example({"digest": None})
def test_the_installers_last_words(words):
    state = {"terminated": {"exitCode": 1, "message": json.dumps(words)}}
    fault = parse(phase="Failed", initContainerStatuses=[{"name": names.INSTALLER, "state": state}]).fault
    assert fault.failure.reason.isalnum()
    assert fault.model_dump_json().encode()
    assert fault.summary == plain(fault.summary)


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        (4096, lambda size: {"output": "a" * size}),
        (128, lambda size: {"progress": {"metrics": {"a" * size: "1"}}}),
        (128, lambda size: {"progress": {"metrics": {"a": "1" * size}}}),
        (32, lambda size: {"progress": {"metrics": {str(n): "1" for n in range(size)}}}),
        (16, lambda size: {"warnings": {f"W{n}": "" for n in range(size)}}),
        (256, lambda size: {"stacks": [{"rank": 0, "place": ""}] * size}),
        (2**53 - 1, lambda size: {"progress": {"step": size}}),
    ],
)
def test_a_reports_limits(limit, fields):
    assert Report.parse(encoded(TRAINING | fields(limit))).sequence == 9
    with pytest.raises(BadReport, match=f"report.{next(iter(fields(0)))}"):
        Report.parse(encoded(TRAINING | fields(limit + 1)))
