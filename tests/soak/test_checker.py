"""Each of the checker's rules holds for a right history, and is broken by a wrong one."""

import itertools
import subprocess
import sys

import pytest

from tests.e2e.cluster import ROOT
from tests.soak import chaos, checker, stored
from tests.soak.checker.history import History

SPEC = {
    "script": "witness.py",
    "nodes": 1,
    "processesPerNode": 2,
    "suspend": False,
    "restart": {"maxFailures": 1},
    "timeouts": {"graceSeconds": 10},
    "checkpoint": {"keep": 1},
}
FIRST, SECOND = "step-5-claim-1-save-1", "step-9-claim-2-save-1"
KILLED = {"attempt": 2, "failures": 1, "restarts": 1, "lastFailure": {"reason": "Killed", "pod": "job-0"}}
DONE = {"progress": {"step": 9, "totalSteps": 9}, "checkpoint": {"uri": f"s3://runs/{SECOND}", "step": 9}}


def status(at, phase, job="job", **fields):
    fields = {"phase": phase, "attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0} | fields
    return {"kind": "job", "at": at, "object": {"metadata": {"name": job}, "spec": SPEC, "status": fields}}


def pod(at, phase, name="job-0"):
    metadata = {"name": name, "uid": name, "labels": {"trainyard.dev/job": "job", "trainyard.dev/node-rank": "0"}}
    body = {"metadata": metadata, "spec": {}, "status": {"phase": phase}}
    return {"kind": "pod", "at": at, "gone": False, "object": body}


def line(at, text):
    return {"kind": "line", "at": at, "uid": "job-0", "text": text}


def fault(began, name, seconds=0, **target):
    return {"kind": "fault", "fault": name, "began": began, "at": began + seconds} | target


def bucket(job):
    def folder(step, **life):
        taken = {"upTo": 2 * step, "once": 2 * step}
        return {"whole": True, "step": step, "ranks": 2, "taken": taken, "digest": f"of step {step}"} | life

    versions = [(3, 1, []), (6, 1, [FIRST]), (12, 2, [FIRST]), (18, 2, [SECOND])]
    heads = [{"at": at, "number": n, "owner": {"attempt": n}, "checkpoints": names} for at, n, names in versions]
    folders = {
        FIRST: folder(5, writtenAt=5, deletedAt=19, present=False),
        SECOND: folder(9, writtenAt=17, deletedAt=None, present=True),
    }
    return {"kind": "stored", "at": 900, "job": job, "model": "weights", "heads": heads, "folders": folders}


def right_history():
    """Return a history in which a rank is killed once, and the second attempt succeeds."""
    return {
        "secret": {"kind": "secret", "at": 0, "value": "s3cret", "operatorMayRead": ["no"]},
        "reference": {"kind": "applied", "at": 0, "job": "calm", "reference": "calm", "ends": None},
        "reference ends": status(0, "Succeeded", "calm", **DONE),
        "reference stored": bucket("calm"),
        "chaos": {"kind": "chaos", "at": 0, "leastFaults": 1},
        "applied": {"kind": "applied", "at": 0, "job": "job", "reference": "calm", "ends": None},
        "pod": pod(1, "Running"),
        "starts": line(2, "[trainyard] Starting attempt 1"),
        "runs": status(3, "Running"),
        "joins": line(4, "witness: attempt 1 rank 0 joined 1 1"),
        "fault": fault(10, "kill-rank", job="job", pod="job-0"),
        "restarts": status(11, "Restarting", **KILLED),
        "starts again": line(12, "[trainyard] Starting attempt 2"),
        "runs again": status(13, "Running", **KILLED),
        "rank 0 finishes": line(19, "witness: attempt 2 rank 0 finished"),
        "rank 1 finishes": line(19, "witness: attempt 2 rank 1 finished"),
        "ends": status(20, "Succeeded", **KILLED, **DONE),
        "pod ends": pod(21, "Succeeded"),
        "calm": {"kind": "calm", "at": 30},
        "memory": {"kind": "memory", "at": 10, "process": "leader", "bytes": 90e6},
        "later memory": {"kind": "memory", "at": 30, "process": "leader", "bytes": 91e6},
        "stored": bucket("job"),
        "deleting": {"kind": "deleting", "at": 900, "job": "job"},
        "left": {"kind": "left", "at": 901, "objects": []},
    }


def history_with(changes):
    """Apply changes to the right history. Each names a record or a place in one, and None removes a record."""
    records = right_history()
    for where, value in changes.items():
        *path, key = where if isinstance(where, tuple) else (where,)
        parent = records
        for step in path:
            parent = parent[step]
        parent[key] = value
    return sorted(filter(None, records.values()), key=lambda record: record["at"])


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
WRONG = [
    ("each restart has a fault of its own, and names it", UNSEEN | {"no agent": None}),
    ("each restart has a fault of its own, and names it", UNSEEN | {"no leader": None}),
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
    ("there were enough faults", {("chaos", "leastFaults"): 2}),
]


@pytest.mark.parametrize(
    "changes",
    [{}, {("pod ends", "at"): 100, "outage": fault(20, "api-restart", 5)}],
    ids=["plain", "an outage excuses a delay"],
)
def test_a_right_history_passes(changes):
    passed, report = checker.verdict(history_with(changes))
    assert passed, report


def test_an_eviction_that_no_operator_could_see_may_read_as_a_deletion():
    rule = checker.RULES["each restart has a fault of its own, and names it"]
    assert checker.broken(History(history_with(UNSEEN)), rule) == (1, [])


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


def test_the_seed_fixes_the_faults_and_all_kinds_come():
    first, again, other = (list(itertools.islice(chaos.draws(seed), 200)) for seed in (1, 1, 2))
    assert first == again != other
    assert {draw.kind for draw in first} == set(chaos.KINDS)
