"""Each of the checker's rules holds for a right history, and is broken by a wrong one."""

import itertools
import subprocess
import sys

import pytest

from tests.e2e.cluster import ROOT
from tests.soak import chaos, checker, stored
from tests.soak.checker.history import History
from tests.soak.made_up_history import DONE, FIRST, KILLED, SECOND, fault, history_with, line, pod, status

TWICE = KILLED | {"attempt": 3, "failures": 2}
EVICTED = {"lastFailure": {"reason": "Evicted", "pod": "job-0"}}
DELETED = {"attempt": 2, "disruptions": 1, "restarts": 1, "lastFailure": {"reason": "PodDeleted", "pod": "job-0"}}
UNSEEN = {
    ("fault", "fault"): "evict",
    "no agent": fault(9, "kill-agent", job="job", pod="job-0"),
    "no leader": fault(9, "operator-restart"),
    "restarts": status(11, "Restarting", **DELETED),
    "runs again": status(13, "Running", **DELETED),
    "ends": status(20, "Succeeded", **DELETED, **DONE),
}
DEALT, MODEL = ("elastic stored", "folders", FIRST, "dealt"), ("sets", "sets", "1", "files", "out/0-model.bin")
CUT = "[trainyard] The last lines of job-0 in attempt {} may be missing"
CALL = {"kind": "call", "at": 2, "began": 1, "job": "warm", "token": "t"}
WRONG = [
    ("each restart has a fault of its own, and names it", UNSEEN | {"no agent": None}),
    ("each restart has a fault of its own, and names it", UNSEEN | {"no leader": None, "upgrade": None}),
    ("no attempt joins another", {("joins", "text"): "witness: attempt 2 rank 0 joined 2 1"}),
    ("no attempt joins another", {"joins": None}),
    ("Running means that every node has started", {("starts again", "at"): 15}),
    ("no pod or attempt is doubled", {"twin": pod(2, "Running", "job-0-twin")}),
    ("no pod or attempt is doubled", {"again": line(14, "[trainyard] Starting attempt 2")}),
    ("no pod or attempt is doubled", {"back": status(14, "Running")}),
    ("each restart has a fault of its own, and names it", {"fault": fault(10, "operator-restart")}),
    ("each restart has a fault of its own, and names it", {("fault", "pod"): "job-1"}),
    ("each restart has a fault of its own, and names it", {("fault", "began"): 12}),
    ("each restart has a fault of its own, and names it", {"twice": status(14, "Restarting", **TWICE)}),
    ("each restart has a fault of its own, and names it", {"restarts": status(11, "Restarting", attempt=2)}),
    (
        "each restart has a fault of its own, and names it",
        {("fault", "fault"): "evict", "restarts": status(11, "Restarting", **KILLED | EVICTED)},
    ),
    ("only failures use up maxFailures", {"restarts": status(11, "Failed", **KILLED)}),
    ("only failures use up maxFailures", {"twice": status(14, "Restarting", **TWICE)}),
    ("every job ends as it should", {"ends": None}),
    ("every job ends as it should", {("applied", "ends"): "Exception"}),
    ("every job ends as it should", {"ends": status(20, "Failed", **KILLED)}),
    ("Succeeded means that every rank finished", {"rank 1 finishes": None}),
    ("a finished job never changes", {"later": status(30, "Running", **KILLED)}),
    ("a finished job never changes", {"later": pod(30, "Pending", "job-0-late")}),
    ("a finished or suspended job frees its pods", {"pod ends": None}),
    ("a finished or suspended job frees its pods", {("pod ends", "at"): 51}),
    ("a superseded attempt commits nothing", {("stored", "heads", 3, "number"): 1}),
    ("a superseded attempt commits nothing", {("stored", "heads", 3, "checkpoints"): ["step-9-claim-1-save-2"]}),
    ("a superseded attempt commits nothing", {("stored", "heads", 2, "checkpoints"): []}),
    ("a checkpoint is complete or invisible", {("stored", "folders", FIRST, "whole"): False}),
    ("a checkpoint is complete or invisible", {("stored", "folders", FIRST, "writtenAt"): 7}),
    ("a checkpoint is complete or invisible", {("stored", "folders", FIRST, "deletedAt"): 17}),
    ("no sample is lost or repeated", {("stored", "folders", SECOND, "taken", "once"): 16}),
    ("the weights are those of an undisturbed run", {("stored", "folders", SECOND, "digest"): "another"}),
    ("the weights are those of an undisturbed run", {("stored", "model"): "others"}),
    ("no credential shows", {"leak": line(5, "the key is s3cret")}),
    ("no credential shows", {("secret", "operatorMayRead"): ["no", "yes"]}),
    ("nothing is left behind", {("left", "objects"): ["service/job"]}),
    ("nothing is left behind", {("stored", "folders", FIRST, "present"): True}),
    ("the operator's memory is flat", {("later memory", "bytes"): 96e6}),
    ("the operator's memory is flat", {("later memory", "process"): "another"}),
    ("there were enough faults", {("chaos", "leastFaults"): 3}),
    (
        "each restart has a fault of its own, and names it",
        {("resized", "object", "status", "attempts", 0, "reason"): ""},
    ),
    ("a partial group gives its pods back", {("given back", "at"): 500}),
    ("every job gets a status soon", {("gives way", "at"): 60}),
    ("a step has the same samples at any size", {(*DEALT, "steps"): "050000"}),
    ("a step has the same samples at any size", {(*DEALT, "most"): 2}),
    ("no artifact is half a file", {MODEL: None}),
    ("no artifact is half a file", {(*MODEL, "length"): 4096}),
    ("no artifact is half a file", {(*MODEL, "bytes"): [3]}),
    ("artifacts never go back, and are never overwritten", {(*MODEL, "bytes"): [3]}),
    ("artifacts never go back, and are never overwritten", {("sets", "sets", "1", "attempt"): 2}),
    ("artifacts never go back, and are never overwritten", {("sets", "sets", "2", "present"): False}),
    ("artifacts never go back, and are never overwritten", {("sets", "overwritten"): ["artifacts/sets/1.json"]}),
    ("no log line is missing without a word", {("seen", "text"): ""}),
    ("no log line is missing without a word", {("seen", "text"): "", ("seen", "notes"): [CUT.format(1)]}),
    ("only a fault loses log lines", {("keeper seen", "notes"): [CUT.format(1)]}),
    ("looking at a job changes nothing", {("seen", "after"): ["7", 31]}),
    ("a call gets its own answer, or names its fault", {("call", "values"): [["another call's", 0]]}),
    ("a call gets its own answer, or names its fault", {"call": CALL | {"error": "KeyError"}}),
    ("a call gets its own answer, or names its fault", {"call": CALL | {"error": "RankLost"}, "upgrade": None}),
    ("no credential shows", {("sets", "leaks"): ["history/job/1.json"]}),
    ("every feature met a fault", {"upgrade": None}),
    ("every feature met a fault", {"spare": None}),
    ("every feature met a fault", {"lane": {"kind": "broken", "at": 5, "error": "a traceback"}}),
]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {("pod ends", "at"): 100, "outage": fault(20, "api-restart", 5)},
        {("seen", "text"): "", ("seen", "notes"): [CUT.format(1), CUT.format(2)]},
    ],
    ids=["plain", "an outage excuses a delay", "a note excuses missing lines"],
)
def test_a_right_history_passes(changes):
    passed, report = checker.verdict(history_with(changes))
    assert passed, report


def test_an_eviction_that_no_operator_could_see_may_read_as_a_deletion():
    rule = checker.RULES["each restart has a fault of its own, and names it"]
    assert checker.broken(History(history_with(UNSEEN)), rule) == (2, [])


@pytest.mark.parametrize(("title", "changes"), WRONG)
def test_a_wrong_history_breaks_its_rule(title, changes):
    assert checker.broken(History(history_with(changes)), checker.RULES[title])[1]


def test_every_rule_has_a_history_that_breaks_it():
    assert {title for title, _ in WRONG} == set(checker.RULES)


def test_the_checker_uses_none_of_the_products_code():
    program = "import sys, tests.soak.checker, tests.soak.stored; print(*sys.modules)"
    assert "trainyard" not in subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)


def test_a_stored_checkpoint_is_whole_only_with_every_byte():
    [folder] = (ROOT / "tests/checkpoint/format-1/checkpoints").glob("step-*")
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert stored.summary(files)["step"] == 7
    for damaged in (b"x" + files["rank-0.bin"][1:], files["rank-0.bin"][:-1]):
        assert stored.summary(files | {"rank-0.bin": damaged}) == {"whole": False}


def test_a_stored_artifact_is_whole_only_with_every_byte():
    [job] = (ROOT / "tests/data/store/1/default").iterdir()
    objects = {str(file.relative_to(job)): [file.read_bytes()] for file in job.rglob("*") if file.is_file()}
    found = stored.store_summary(objects, set(objects), "Starting attempt 2")
    assert (found["sets"]["2"]["files"]["out/model"]["bytes"], found["sets"]["2"]["present"]) == ([ord("2")], True)
    assert (found["overwritten"], [name.split("/")[2] for name in found["leaks"]]) == ([], ["2"])
    [data] = (name for name in objects if name.startswith("artifacts/data/"))
    found = stored.store_summary(objects | {data: [b"3", b"2"]}, set(), "absent")
    assert found["sets"]["2"] == {"attempt": 2, "files": {"out/model": None}, "present": False}
    assert found["overwritten"] == [data]


def test_a_set_may_be_empty():
    objects = {"artifacts/sets/1.json": [b'{"version":1,"attempt":3,"only_growth":true}']}
    found = stored.store_summary(objects, set(objects), "absent")
    assert found["sets"] == {"1": {"attempt": 3, "files": {}, "present": True}}


def test_the_seed_fixes_the_faults_and_all_kinds_come():
    first, again, other = (list(itertools.islice(chaos.draws(seed), 200)) for seed in (1, 1, 2))
    assert first == again != other
    assert {draw.kind for draw in first} == set(chaos.KINDS)
