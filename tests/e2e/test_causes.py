"""Each thing that stops a job has a cause of its own in the status."""

import pytest

from tests.e2e import faults
from tests.e2e.job import script
from tests.waiting import eventually

IDLE = script("import signal; signal.pause()")


def test_a_missing_image(cluster, apply):
    job = apply(image=cluster.settings["plainImage"].rpartition(":")[0] + ":absent", **IDLE)
    status = job.until(phase="Pending", reason="ImagePullFailed")
    assert job.pod_name() in status["message"]
    assert ":absent" in status["message"]


def test_a_missing_secret_holds_the_job_until_it_is_made(cluster, apply):
    job = apply(s3={"secretName": "later"}, **script("pass"))
    assert '"later" not found' in job.until(phase="Pending", reason="SecretMissing")["message"]
    cluster.send("POST", f"{job.core}/secrets", {"metadata": {"name": "later"}, "stringData": cluster.s3_keys})
    job.succeeds()


def test_a_pod_that_loses_its_sandbox_in_the_middle_of_its_start_is_replaced(cluster, apply):
    job = apply(s3={"secretName": "later"}, **script("pass"))
    job.until(reason="SecretMissing")
    faults.kill_sandbox(stranded := job.pod())
    assert "lost its sandbox" in job.event("PodRejected")["message"]
    cluster.send("POST", f"{job.core}/secrets", {"metadata": {"name": "later"}, "stringData": cluster.s3_keys})
    assert job.succeeds()["restarts"] == 0
    assert job.pod_name() != stranded["metadata"]["name"]


def test_a_missing_volume(apply):
    job = apply(volumes=[{"configMap": "absent", "mountPath": "/a"}], **IDLE)
    assert '"absent" not found' in job.until(phase="Pending", reason="ConfigMapMissing")["message"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ("s3://absent/mnist", "BucketNotFound"),
        pytest.param("s3://datasets/absent", "DataNotFound", marks=pytest.mark.slow),
    ],
)
def test_missing_data(apply, mnist, data, reason):
    status = apply(**mnist(data=data)).fails()
    assert (status["reason"], status["attempt"]) == (reason, 1)
    assert "absent" in status["message"]


def test_wrong_s3_keys(cluster, namespace, apply, mnist):
    wrong = {"stringData": {"AWS_SECRET_ACCESS_KEY": "not-the-right-key"}}
    cluster.send("PATCH", f"/api/v1/namespaces/{namespace}/secrets/s3", wrong)
    job = apply(**mnist())
    assert job.fails()["reason"] == "StorageAccessDenied"
    assert "not-the-right-key" not in job.story()


def test_a_missing_script(apply):
    status = apply(script="trian.py", code=IDLE["code"]).fails()
    assert status["reason"] == "ScriptNotFound"
    assert "holds: train.py" in status["message"]


def test_an_exception_is_the_cause_and_not_the_broken_connections_that_follow(apply):
    program = """
        import torch.distributed as dist
        dist.init_process_group("gloo")
        dist.barrier()
        if dist.get_rank() == 1:
            raise ValueError("bad batch")
        dist.barrier()
    """
    job = apply(nodes=2, restart={"maxFailures": 0}, **script(program))
    status = job.fails()
    failure, pod = status["lastFailure"], job.pod(1)
    assert (failure["reason"], failure["rank"], failure["exitCode"]) == ("Exception", 1, 1)
    assert (failure["pod"], failure["node"]) == (pod["metadata"]["name"], pod["spec"]["nodeName"])
    assert 'train.py", line 6' in failure["message"]
    assert "ValueError: bad batch" in status["message"]
    assert [pod["status"]["phase"] for pod in job.pods()] == ["Failed", "Failed"]
    assert "[rank 1] [rank1]: ValueError: bad batch" in job.log(1)


JOB_ERROR = "from trainyard_agent import JobError\nraise JobError('BadLabels', 'row 7 has no label')"


@pytest.mark.parametrize(
    ("program", "reason", "words"),
    [
        (script(JOB_ERROR) | {"script": None, "command": ["python3", "train.py"]}, "BadLabels", "row 7"),
        (
            script(f"import sys, traceback; sys.excepthook = traceback.print_exception\n{JOB_ERROR}"),
            "BadLabels",
            "row 7",
        ),
        (script("import atexit, os; atexit.register(os.abort); 1 / 0"), "Exception", "ZeroDivisionError"),
        (
            script("import sys, traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\nsys.exit('no loss')"),
            "ExitCode",
            "no loss",
        ),
    ],
    ids=["under a command", "with its own hook", "and then a crash", "after a handled one"],
)
def test_the_error_that_ended_the_program_is_the_cause(apply, program, reason, words):
    status = apply(restart={"maxFailures": 0}, **program).fails()
    assert status["reason"] == reason
    assert words in status["message"]


@pytest.mark.slow
def test_a_rank_that_is_slow_to_exit_is_still_the_cause(apply):
    program = """
        import os, threading, torch.distributed as dist
        dist.init_process_group("gloo")
        dist.barrier()
        try:
            assert dist.get_rank() == 0, "bad batch"
            dist.barrier()
        finally:
            dist.destroy_process_group()
            os.environ["RANK"] == "0" or threading.Thread(target=threading.Event().wait).start()
    """
    failure = apply(nodes=2, restart={"maxFailures": 0, "preload": ["torch"]}, **script(program)).fails()["lastFailure"]
    assert (failure["reason"], failure["rank"]) == ("Exception", 1)


def test_a_pod_that_its_node_rejects(cluster, namespace, apply):
    cluster.send(
        "PATCH",
        f"/api/v1/namespaces/{namespace}",
        {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": None}}},
    )
    unsafe = {"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "1024"}]}}
    status = apply(podTemplate={"spec": unsafe}, **IDLE).until(phase="Pending", reason="PodRejected")
    assert "SysctlForbidden" in status["message"]


def test_a_failed_entrypoint_ends_the_other_pods(apply):
    job = apply(
        nodes=2, args=["sh", "-c", '[ "$NODE_RANK" = 1 ] && exit 7; exec sleep inf'], restart={"maxFailures": 0}
    )
    assert job.fails()["lastFailure"]["exitCode"] == 7
    assert [pod["status"]["phase"] for pod in job.pods()] == ["Failed", "Failed"]


def test_a_typo_in_the_pod_template(apply):
    status = apply(podTemplate={"spec": {"hostNetwrok": True}}, **IDLE).fails()
    assert status["reason"] == "InvalidPod"
    assert 'unknown field "spec.hostNetwrok"' in status["message"]


def test_a_quota_leaves_no_partial_group_and_the_job_starts_when_it_frees(cluster, namespace, apply):
    quota = cluster.quota(namespace, "few", pods="1")
    job = apply(nodes=2, **script("pass"))
    assert "exceeded quota: few" in job.until(phase="Pending", reason="CreationRefused")["message"]
    eventually(lambda: not job.pods(), "the partial group to go")
    cluster.send("DELETE", quota)
    assert job.succeeds()["attempt"] == 1
