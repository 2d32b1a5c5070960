"""From the output of a Ray driver to its worker's own exception. The layouts are those of Ray 2.61."""

import pytest

from tests.agent.test_diagnosis import traceback
from trainyard_agent.supervisor.faults.diagnosis import diagnose

HEADING = "Traceback (most recent call last):\n"
DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"
TASK = "\x1b[36mray::load()\x1b[39m (pid=7, ip=10.0.0.2)"
LOGGED = "\x1b[36m(RayTrainWorker pid=7, ip=10.0.0.2)\x1b[0m KeyError: 'only logged'\n"
RESET = "RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer"
DIED = "A worker health check failed.\nThe actor died unexpectedly before finishing this task.\n\tpid: 7\nIt exited."
CUT = HEADING + '  File "/code/loa...\n... (Output truncated. See individual worker logs for full details) ...\n'
UNSHARED = "RuntimeError: Unable to set up cluster storage with the following settings:\nStorageContext<\n  a=1,\n>"


def frames(line="ValueError: bad shard"):
    library = '  File "/opt/lib/python3.11/site-packages/torch/nn/module.py", line 80, in call\n    f()\n    ^^^\n'
    return f'  File "/code/loader.py", line 12, in load\n    model(x)\n{library}{line}\n'


def task(line="ValueError: bad shard"):
    return f"ray.exceptions.RayTaskError({line.partition(':')[0]}): {TASK}\n{frames(line)}"


def train(snippets):
    quoted = "\n".join(f"[Rank {ranks} Error Snippet]:\n{text}" for ranks, text in snippets.items())
    return traceback(f"ray.train.WorkerGroupError: Training failed due to worker errors:\n{quoted}")


def tune(ending):
    failed = (
        f"2026-01-01 10:00:00,133\tERROR tune_controller.py:1 -- Trial task failed for trial t_01\n{traceback(task())}"
    )
    return f"{failed}2026-01-01 10:00:00,164\tERROR tune.py:1 -- Trials did not complete: [t_01]\n{traceback(ending)}"


def cause(output):
    return diagnose(1, output, False, None, True)


DATA = (
    f"{task().replace('(ValueError)', '(UserCodeException)')}\n"
    f"The above exception was the direct cause of the following exception:\n\n{TASK}\n"
    + frames("ray.exceptions.UserCodeException: UDF failed to process a data block.")
)
CONSTRUCTOR = f"ray.exceptions.ActorDiedError: The actor died because of an error raised in its creation task, {TASK}\n"
CONTROLLER = f"ray.train.ControllerError: Training failed due to controller error:\n{TASK}\n"
WRAPPED = {
    "a task": (traceback(task()), "a Ray worker"),
    "a task's task": (traceback(task(task().strip())), "a Ray worker"),
    "a constructor": (traceback(CONSTRUCTOR + frames()), "a Ray worker"),
    "Data": (traceback(DATA), "a Ray worker"),
    "Train": (train({"2,3": HEADING + frames()}) + LOGGED, "Ray Train's rank 2"),
    "Train, after a symptom": (train({0: HEADING + frames(RESET), 1: HEADING + frames()}), "Ray Train's rank 1"),
    "Train, chained": (train({0: traceback("KeyError: 1") + DURING + HEADING + frames()}), "Ray Train's rank 0"),
    "Data in Train": (train({0: traceback(DATA)}), "Ray Train's rank 0"),
    "Train's second run": (train({0: DIED}) + train({1: HEADING + frames()}), "Ray Train's rank 1"),
    "Train's controller": (traceback(CONTROLLER + frames()), "Ray Train's controller"),
    "tune.run": (tune("ray.tune.error.TuneError: ('Trials did not complete', [t_01])"), "Ray Tune's trial t_01"),
    "Tuner": (tune("RuntimeError: No best trial found for the given metric: y."), "Ray Tune's trial t_01"),
}


@pytest.mark.parametrize(("output", "who"), WRAPPED.values(), ids=WRAPPED)
def test_the_workers_exception_is_given_with_its_line_of_the_users_code(output, who):
    failure = cause(output)
    assert failure["summary"] == f"raised ValueError: bad shard (in {who}, at loader.py:12)"
    assert (failure["reason"], failure["message"]) == ("Exception", HEADING + frames().rstrip())


@pytest.mark.parametrize("between", ["", DURING])
@pytest.mark.parametrize("handled", ["a task", "Train", "Train, chained", "Tuner"])
def test_the_drivers_own_later_exception_wins(handled, between):
    assert cause(WRAPPED[handled][0] + between + traceback("KeyError: 'own'"))["summary"] == "raised KeyError: 'own'"


@pytest.mark.parametrize(
    "line",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. " + "Advice. " * 300,
        "torch.AcceleratorError: CUDA error: uncorrectable ECC error encountered",
        "ray.exceptions.OutOfMemoryError: 1 worker(s) were killed due to the node running low on memory.",
        RESET,
    ],
    ids=["GPU memory", "ECC", "memory", "peer"],
)
def test_a_workers_exception_is_classified_as_a_ranks(line):
    of_rank = cause(HEADING + frames(line))
    for output in (traceback(task(line)), train({1: HEADING + frames(line)})):
        assert [cause(output)[field] for field in ("kind", "reason")] == [of_rank["kind"], of_rank["reason"]]
        assert line[:60] in cause(output)["message"]


@pytest.mark.parametrize(
    ("snippets", "reason", "words"),
    [
        ({0: HEADING + frames(RESET), 1: DIED}, "CommunicationError", "It exited. (in Ray Train's rank 1)"),
        ({0: "1 worker(s) were killed due to the node running low on memory."}, "OutOfMemory", "lack of memory"),
        ({0: CUT + "the end of a long message\n"}, "Exception", "the end of a long message (in Ray Train's rank 0)"),
        ({0: HEADING + frames("ValueError: " + "x" * 3000)}, "Exception", "x... (in Ray Train's rank 0, at loader"),
    ],
    ids=["died", "memory", "cut", "long"],
)
def test_a_rank_is_named_without_a_whole_traceback(snippets, reason, words):
    failure = cause(train(snippets))
    assert failure["reason"] == reason
    assert words in failure["summary"]


@pytest.mark.parametrize("variable", [None, "TRAINYARD_CHECKPOINT_URI", "TRAINYARD_REMOTE_TRAINYARD_CHECKPOINT_URI"])
def test_a_folder_that_workers_cannot_see_gets_advice_that_fits(monkeypatch, variable):
    if variable:
        monkeypatch.setenv(variable, "/tmp/run")
    failure = cause(train({0: HEADING + frames(UNSHARED)}))
    assert (failure["reason"], failure["fatal"]) == ("CheckpointNotShared", not variable)
    assert ("Set checkpoint.uri" in failure["summary"]) == (not variable)
