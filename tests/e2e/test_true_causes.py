"""Faults that look like something else: broken hardware, an absent rank, lone ranks, and what a dead rank held."""

import re

import pytest

from tests.e2e.job import counters, script


@pytest.mark.disruptive
def test_broken_hardware_moves_the_pod_at_no_cost_and_a_full_gpu_is_named(cluster, apply):
    program = """
        import os
        if os.environ["TRAINYARD_ATTEMPT"] == "1":
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        raise RuntimeError("CUDA out of memory. Tried to allocate 20.00 MiB")
    """
    with cluster.capacity("nvidia.com/gpu", 1):
        job = apply(gpusPerNode=1, restart={"maxFailures": 0}, **script(program))
        status = job.fails()
    assert counters(status) == {"attempt": 2, "failures": 1, "disruptions": 1, "restarts": 1}
    assert (status["reason"], "Lower the batch size" in status["message"]) == ("GpuOutOfMemory", True)
    first_node = re.search(r" on (\S+)\)", job.event("HardwareFault")["message"])[1]
    assert first_node != status["lastFailure"]["node"]


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_job_that_holds_gpus_and_has_no_driver_says_so(cluster, apply):
    with cluster.capacity("nvidia.com/gpu", 1):
        job = apply(gpusPerNode=1, **script("import signal; signal.pause()"))
        assert "no NVIDIA driver" in job.event("GpuUnusable")["message"]


ABSENT = """
    import datetime, os, signal, torch, torch.distributed as dist
    def fetch_rows():
        signal.pause()
    dist.init_process_group("gloo")
    impatient = dist.new_group(timeout=datetime.timedelta(seconds=8))
    if dist.get_rank() == 2:
        fetch_rows()
    dist.all_reduce(torch.ones(1), group=impatient)
"""


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [None, "torchrun"])
def test_a_collectives_timeout_names_the_rank_that_never_came(apply, launcher):
    program = script(ABSENT) if not launcher else {"command": [launcher, "train.py"], "code": script(ABSENT)["code"]}
    status = apply(nodes=2, processesPerNode=2, restart={"maxFailures": 0}, **program).fails()
    assert (status["reason"], status["lastFailure"]["rank"]) == ("Hang", 2)
    assert "train.py:4 in fetch_rows" in status["message"]


@pytest.mark.slow
def test_lightning_on_its_defaults_is_told_that_its_ranks_train_alone(apply):
    program = """
        import lightning, torch
        class Regression(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(1))
            def training_step(self, rows):
                return (self.weight * rows).sum()
            def configure_optimizers(self):
                return torch.optim.SGD([self.weight], lr=0.1)
        lightning.Trainer(max_steps=5).fit(Regression(), torch.utils.data.DataLoader(torch.ones(8, 1)))
    """
    job = apply(nodes=2, **script(program))
    job.succeeds()
    assert 'Trainer(strategy="ddp", devices=1, num_nodes=2)' in job.event("RanksIndependent")["message"]


@pytest.mark.slow
def test_a_restart_in_place_finds_no_shared_memory_and_no_build_lock(apply):
    program = """
        import os, torch
        from torch.utils.file_baton import FileBaton
        torch.multiprocessing.set_sharing_strategy("file_system")
        print("found", os.listdir("/dev/shm"), "got the lock", FileBaton("lock").try_acquire())
        held = torch.ones(2**20).share_memory_()
        if os.environ["TRAINYARD_ATTEMPT"] == "1":
            os.kill(os.getpid(), 9)
    """
    job = apply(restart={"preload": ["torch"]}, **script(program))
    assert job.succeeds()["attempt"] == 2
    assert job.log().count("found [] got the lock True") == 2


@pytest.mark.slow
def test_a_status_of_a_later_release_is_left_alone_with_its_ranks_running(cluster, apply):
    job = apply(**script("import os, signal; print('rank', os.getpid()); signal.pause()"))
    job.until(phase="Running")
    pid = job.logs("] rank ").split()[-1]
    cluster.send("PATCH", f"{job.path}/status", {"status": {"group": {"version": 2}}})
    assert "status.group.version is 2" in job.event("OperatorTooOld")["message"]
    job.edit(suspend=True)
    job.logs("Cannot report to the operator; training goes on")
    assert (job.status["phase"], job.exec(0, "ls", f"/proc/{pid}/cwd", check=False).returncode) == ("Running", 0)
    assert [event["reason"] for event in job.events()].count("OperatorTooOld") == 1
    cluster.send("PATCH", f"{job.path}/status", {"status": {"group": {"version": 1}}})
    job.until(phase="Suspended")
