"""Faults of the program: each ends one attempt, is counted once, and is shown by its cause."""

import pytest

from tests.e2e import faults
from tests.e2e.faults import loop, stepping
from tests.e2e.job import SMALL, counters, script

LIMITED = SMALL | {"limits": {"memory": "700Mi"}}


@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        ("KILL", {"reason": "Killed", "signal": "SIGKILL"}),
        pytest.param("USR1", {"reason": "Exception", "exitCode": 1}, marks=pytest.mark.slow),
        pytest.param("STOP", {"reason": "Hang"}, marks=pytest.mark.slow),
    ],
)
def test_a_fault_of_one_rank_restarts_all_ranks_in_their_pods(apply, signal, expected):
    job = apply(timeouts={"progressSeconds": 10 if signal == "STOP" else 600}, **loop())
    pid, pods = stepping(job), [pod["metadata"]["uid"] for pod in job.pods()]
    faults.send(job, signal, pid)

    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 1, "disruptions": 0, "restarts": 1}
    assert (expected | {"rank": 1, "node": job.pod(1)["spec"]["nodeName"]}).items() <= status["lastFailure"].items()
    assert [pod["metadata"]["uid"] for pod in job.pods()] == pods
    assert "attempt 2 steps" in job.log(0)
    assert job.event(expected["reason"])["type"] == "Warning"
    job.event("ProgressLost")
    assert status["time"]["goodputPercent"] < 100
    assert "ColdStart" not in job.story()


def test_a_rank_that_runs_out_of_memory_dies_alone_on_cgroup_v1_and_with_its_container_on_v2(apply):
    """On cgroup v2 the kubelet sets memory.oom.group, unless its option singleProcessOOMKill is on."""
    job = apply(resources=LIMITED, **loop())
    pid, kept, leaking = stepping(job), job.pod_name(0), job.pod(1)
    together = job.exec(1, "cat", "/sys/fs/cgroup/memory.oom.group", check=False).stdout == "1\n"
    job.exec(1, "sh", "-c", f"kill -USR2 {pid}", check=not together)  # the shell may die with the container

    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 1, "disruptions": 0, "restarts": 1}
    failure, name = status["lastFailure"], leaking["metadata"]["name"]
    assert (failure["reason"], failure["signal"]) == ("OutOfMemory", "SIGKILL")
    assert (failure["pod"], failure["node"]) == (name, leaking["spec"]["nodeName"])
    assert (failure.get("rank"), failure.get("exitCode")) == ((None, 137) if together else (1, None))
    assert (job.pod_name(0), job.pod_name(1) != name) == (kept, together)
    assert "attempt 2 steps" in job.log(0)
    assert job.event("OutOfMemory")["type"] == "Warning"


def test_a_killed_agent_has_its_pod_replaced_alone(apply):
    job = apply(**loop())
    stepping(job)
    kept, killed = job.pod_name(0), job.pod_name(1)
    faults.kill_container(job.pod(1))

    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 1, "disruptions": 0, "restarts": 1}
    assert (status["lastFailure"]["reason"], status["lastFailure"]["pod"]) == ("ContainerKilled", killed)
    assert job.pod_name(0) == kept
    assert job.pod_name(1) != killed


def test_a_container_that_runs_out_of_memory_is_one_failure_with_no_rank(apply):
    """The files belong to no process, so the kernel's largest victim is the agent."""
    fill = '[ "$TRAINYARD_ATTEMPT" = 2 ] || exec dd if=/dev/zero of=/dev/shm/fill bs=64k'
    job = apply(resources={"limits": {"memory": "100Mi"}}, sharedMemory="1Gi", command=["sh", "-c", fill])
    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 1, "disruptions": 0, "restarts": 1}
    assert (status["lastFailure"]["reason"], status["lastFailure"].get("rank")) == ("OutOfMemory", None)
    assert status["lastFailure"]["pod"] != job.pod_name()


def test_a_hang_names_the_rank_that_differs_and_logs_every_stack(apply):
    program = """
        import os, threading, torch, torch.distributed as dist
        from trainyard_agent import report
        def load_batch():
            threading.Event().wait()
        dist.init_process_group("gloo")
        report(step=1)
        if dist.get_rank() == 2:
            load_batch()
        dist.all_reduce(torch.ones(1))
    """
    restart = {"maxFailures": 0, "preload": ["torch"]}
    job = apply(nodes=2, processesPerNode=2, timeouts={"progressSeconds": 8}, restart=restart, **script(program))
    status = job.fails()
    assert (status["reason"], status["lastFailure"]["rank"]) == ("Hang", 2)
    assert "train.py:5 in load_batch" in status["message"]
    assert "3 ranks: train.py:10 in <module>, inside all_reduce" in status["lastFailure"]["message"]
    assert all(f'[rank {rank}]   File "/trainyard/code/train.py"' in job.log() for rank in range(4))


@pytest.mark.slow
def test_a_slow_start_and_marked_work_are_no_hang(apply):
    program = """
        import time
        from trainyard_agent import busy, report
        report(step=0)
        time.sleep(12)
        report(step=1)
        with busy():
            time.sleep(12)
    """
    assert apply(timeouts={"progressSeconds": 4}, **script(program)).succeeds()["attempt"] == 1


def test_a_second_failure_on_one_node_moves_the_pod(apply):
    job = apply(**script("import os; assert os.environ['TRAINYARD_ATTEMPT'] == '3'"))
    status = job.succeeds()
    assert job.pod()["spec"]["nodeName"] != status["lastFailure"]["node"]
    assert "the next waits 1 s" in [event for event in job.events() if event["reason"] == "Exception"][-1]["message"]


@pytest.mark.slow
def test_an_exception_counts_though_a_thread_keeps_the_process_alive(apply):
    program = script("import threading; threading.Thread(target=threading.Event().wait).start(); 1 / 0")
    assert "raised ZeroDivisionError" in apply(restart={"maxFailures": 0}, **program).fails()["message"]


def test_a_fatal_exit_code_is_not_retried(apply):
    status = apply(restart={"fatalExitCodes": [42]}, **script("raise SystemExit(42)")).fails()
    assert (status["attempt"], status["lastFailure"]["exitCode"]) == (1, 42)


def test_a_checkpoint_at_a_later_step_renews_the_budget(apply):
    program = """
        import os
        from trainyard_agent import report
        step = min(3, int(os.environ["TRAINYARD_ATTEMPT"]))
        print("from", os.environ.get("TRAINYARD_RESUME_FROM"))
        report(step=step, checkpoint=f"/saved/{step}")
        raise SystemExit(1)
    """
    job = apply(restart={"maxFailures": 1}, **script(program))
    status = job.fails()
    assert (status["attempt"], status["failures"], status["checkpoint"]) == (4, 4, {"uri": "/saved/3", "step": 3})
    assert [line.split()[-1] for line in job.log().splitlines() if "from" in line] == [
        "None",
        *(f"/saved/{n}" for n in (1, 2, 3)),
    ]


@pytest.mark.parametrize("agent", [True, False], ids=["not-in-place", "entrypoint"])
def test_every_pod_is_replaced(apply, agent):
    program = [
        "sh",
        "-c",
        'echo "attempt $TRAINYARD_ATTEMPT"; '
        "case $TRAINYARD_ATTEMPT$NODE_RANK in 11) exit 3;; 10) exec sleep inf;; esac",
    ]
    job = apply(nodes=2, **({"command": program, "restart": {"inPlace": False}} if agent else {"args": program}))
    status = job.succeeds()
    assert (status["attempt"], status["failures"], status["lastFailure"]["exitCode"]) == (2, 1, 3)
    job.await_pods(2)
    assert [job.log(node).count("attempt 1") for node in (0, 1)] == [0, 0]
    assert "attempt 2" in job.log(0)
