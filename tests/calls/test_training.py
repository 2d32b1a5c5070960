"""Real training in calls: process groups, checkpoints, progress and artifacts."""

import os
import signal

import pytest

from tests.e2e.conftest import kept  # noqa: F401
from tests.waiting import eventually
from trainyard.client import KeptJob

pytestmark = pytest.mark.slow


def test_each_call_sets_up_its_process_group_and_the_cause_is_raised_not_a_symptom(place):
    def reduce(leave=False, fail=None):
        import torch
        import torch.distributed as dist

        dist.init_process_group("gloo")
        if dist.get_rank() == 1 and fail:
            if leave:
                dist.destroy_process_group()
            raise fail
        dist.all_reduce(total := torch.ones(1))
        if leave:
            dist.destroy_process_group()
        return total

    lab = place.lab(nodes=2)
    assert [lab.run(reduce, leave).item() for leave in (True, True, False, False, True)] == [2] * 5
    for leave in (True, False):
        with pytest.raises(ZeroDivisionError) as raised:
            lab.run(reduce, leave, ZeroDivisionError())
        assert (raised.value.__cause__.rank, lab.run(reduce).item()) == (1, 2)


def test_a_retried_call_resumes_and_its_progress_and_files_are_kept(place, request, tmp_path):
    def train(steps, die_at=None, lr=0.1):
        import torch
        import torch.distributed as dist

        from trainyard_agent import report
        from trainyard_checkpoint import Checkpointer

        dist.init_process_group("gloo")
        torch.manual_seed(0)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
        optimizer = torch.optim.SGD(model.parameters(), lr)
        saver = Checkpointer({"model": model, "optimizer": optimizer}, fingerprint={"lr": lr})
        first = saver.restore()
        for step in range(first + 1, steps + 1):
            if (step, dist.get_rank(), os.environ["TRAINYARD_CALL_TRY"]) == (die_at, 1, "1"):
                saver.wait()
                os.kill(os.getpid(), signal.SIGKILL)
            optimizer.zero_grad()
            model(torch.ones(4)).sum().backward()
            optimizer.step()
            report(step=step, total_steps=steps)
            saver.step(step)
            if step == 10:
                saver.save(step)
        saver.save(steps)
        saver.close()
        os.makedirs("out", exist_ok=True)
        with open("out/steps", "w") as file:
            file.write(str(steps))
        return first, round(model.module.bias.item(), 4)

    with place.lab(nodes=2, artifacts={"paths": ["out"]}, **place.storage()) as lab:
        first, bias = lab.run(train, 20, die_at=15, retries=1)
        assert 10 <= first < 15
        assert lab.run(train, 30) == (20, pytest.approx(bias - 1, abs=1e-3))
        eventually(lambda: lab.status().progress.step == 30, "the status to show the step")
        with pytest.raises(Exception, match="lr"):
            lab.run(train, 40, lr=0.2)
    if not place.local:
        request.getfixturevalue("kept")
    KeptJob.of(lab._session.access.job()).download(tmp_path / "got")
    assert (tmp_path / "got/out/steps").read_text() == "30"
