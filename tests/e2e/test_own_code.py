"""Users' programs, in an image that holds nothing of ours."""

import json
import re

import pytest
import yaml

from tests.e2e.cluster import ROOT
from tests.e2e.job import SMALL, Job, script

ALL_REDUCE = """
    import os, torch, torch.distributed as dist
    dist.init_process_group("gloo")
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total)
    print(f"rank {dist.get_rank()} local {os.environ.get('LOCAL_RANK')} sum {total.item()}")
    dist.barrier()
    dist.destroy_process_group()
"""


def test_a_torchrun_script_all_reduces_across_two_by_two_ranks(apply):
    job = apply(nodes=2, processesPerNode=2, **script(ALL_REDUCE))
    job.succeeds()
    for rank in range(4):
        assert f"[rank {rank}] rank {rank} local {rank % 2} sum 10\n" in job.log(rank // 2)


@pytest.mark.slow
def test_torchrun_as_a_command_needs_only_the_injected_variables(apply):
    job = apply(nodes=2, command=["torchrun", "train.py"], code=script(ALL_REDUCE)["code"])
    job.succeeds()
    assert "rank 1 local 0 sum 3" in job.log(1)


def test_an_entrypoint_runs_with_the_rendezvous_variables_and_no_agent(apply):
    job = apply(nodes=2, args=["python3", "train.py"], code=script(ALL_REDUCE)["code"])
    job.succeeds()
    assert "rank 1 local None sum 3" in job.log(1)
    assert "[trainyard]" not in job.log()


def test_a_module_gets_its_arguments_variables_and_volumes_as_typed(cluster, namespace, apply):
    settings = {"metadata": {"name": "settings"}, "data": {"COLOUR": "red"}}
    cluster.send("POST", f"/api/v1/namespaces/{namespace}/configmaps", settings)
    program = (
        "import json, os, sys\n"
        "print(json.dumps([sys.argv[1:], os.environ['COLOUR'], os.environ['MORE'], open('/conf/COLOUR').read()]))"
    )
    job = apply(
        module="package.main",
        code={"files": {"package/main.py": program}},
        args=["a b", "'\"; ls", "$(RANK)/$(NAME)", "$$(RANK)", "$(UNSET)", "--node=9", "данные"],
        env=[{"name": "NAME", "value": "x"}],
        envFrom=[{"configMapRef": {"name": "settings"}}],
        volumes=[{"configMap": "settings", "mountPath": "/conf"}],
        podTemplate={"spec": {"containers": [{"name": "trainer", "env": [{"name": "MORE", "value": "yes"}]}]}},
    )
    job.succeeds()
    arguments = ["a b", "'\"; ls", "0/x", "$(RANK)", "$(UNSET)", "--node=9", "данные"]
    assert json.loads(re.search(r"\[rank 0\] (.*)", job.log())[1]) == [arguments, "red", "yes", "red"]


def test_a_report_shows_while_the_program_runs_and_signals_reach_it(apply):
    job = apply(
        **script("""
            import signal, trainyard_agent
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            trainyard_agent.report(step=5, total_steps=20, loss=0.25, note="\\x1b[31mred")
            signal.sigwait([signal.SIGUSR1])
        """)
    )
    progress = job.until(lambda status: "progress" in status, phase="Running")["progress"]
    assert (progress["summary"], progress["metrics"]) == ("5/20 (25%)", {"loss": "0.25", "note": "red"})
    job.exec(0, "sh", "-c", "kill -USR1 1")
    job.succeeds()


def test_any_user_and_a_read_only_root_will_do_and_shared_memory_is_sized(apply):
    container = {"name": "trainer", "securityContext": {"readOnlyRootFilesystem": True, "runAsUser": 123456}}
    job = apply(
        sharedMemory="100Mi",
        podTemplate={"spec": {"containers": [container]}},
        **script("""
            import getpass, os, shutil
            for folder in (os.path.expanduser("~"), "/tmp", "."):
                open(os.path.join(folder, "written"), "w").close()
            print(getpass.getuser(), os.getuid(), shutil.disk_usage("/dev/shm").total >> 20)
        """),
    )
    job.succeeds()
    assert "trainer 123456 100\n" in job.log()


def test_a_secret_that_the_program_prints_reaches_neither_log_nor_status(cluster, apply):
    program = script("import os; raise KeyError(os.environ['AWS_SECRET_ACCESS_KEY'])")
    job = apply(s3={"secretName": "s3"}, restart={"maxFailures": 0}, **program)
    assert "KeyError: '[redacted]'" in job.fails()["message"]
    assert cluster.s3_keys["AWS_SECRET_ACCESS_KEY"] not in job.story()


@pytest.mark.parametrize("name", [pytest.param("script", marks=pytest.mark.slow), "checkpoints"])
def test_the_example_succeeds(cluster, namespace, name):
    example = yaml.safe_load((ROOT / f"examples/{name}.yaml").read_text())
    example["spec"]["resources"] = SMALL
    if "checkpoint" in example["spec"]:
        example["spec"]["checkpoint"]["uri"] = f"s3://runs/{namespace}"
    job = Job.apply(cluster, namespace, example)
    assert job.succeeds()["progress"]["percent"] == 100
