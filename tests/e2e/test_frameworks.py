"""Lightning, the Hugging Face Trainer and accelerate, in the chart's trainer image."""

import pytest

from tests.e2e import faults
from tests.e2e.job import SMALL, Job, counters, example, manifest, script

UNCHANGED_TRAINER = """
    import torch
    from transformers import Trainer, TrainingArguments

    class Line(torch.nn.Linear):
        def forward(self, x):
            return {"loss": super().forward(x).square().mean()}

    arguments = TrainingArguments("output", max_steps=1_000_000, logging_steps=50, save_strategy="no")
    Trainer(Line(4, 1), arguments, train_dataset=[{"x": x} for x in torch.randn(64, 4)]).train()
"""

# Each rank sees one of the two inputs, so only shared gradients can teach it both weights.
ACCELERATED = """
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    line = torch.nn.Linear(2, 1, bias=False)
    model, optimizer = accelerator.prepare(line, torch.optim.SGD(line.parameters(), lr=0.5))
    rank = accelerator.process_index
    for _ in range(20):
        accelerator.backward((model(torch.eye(2)[rank]) - (3, 5)[rank]).square().sum())
        optimizer.step()
        optimizer.zero_grad()
    print(f"rank {rank} of {accelerator.num_processes} learnt {line.weight.round().int().tolist()}")
    accelerator.wait_for_everyone()
    accelerator.end_training()
"""
LAUNCHERS = {
    "torchrun": "torchrun",
    "accelerate-on-cpus": "accelerate launch --cpu",
    "accelerate-as-on-gpus": (
        "accelerate launch --multi_gpu --num_machines=$(NNODES) --machine_rank=$(NODE_RANK) "
        "--num_processes=$(WORLD_SIZE) --main_process_ip=$(MASTER_ADDR) --main_process_port=$(MASTER_PORT)"
    ),
}


@pytest.fixture
def start(cluster, namespace):
    return lambda spec: Job.apply(cluster, namespace, manifest("job", spec | {"resources": SMALL}))


def test_an_unchanged_trainer_script_shows_step_total_loss_and_eta(start):
    job = start(script(UNCHANGED_TRAINER) | {"timeouts": {"graceSeconds": 0}})
    job.until(lambda status: "loss" in status.get("progress", {}).get("metrics", {}))
    progress = job.until(lambda status: "etaSeconds" in status["progress"])["progress"]
    assert 0 < progress["step"] < progress["totalSteps"] == 1_000_000
    assert float(progress["metrics"]["loss"]) >= 0
    assert progress["etaSeconds"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lightning", "hf-trainer"])
def test_the_example_saves_on_an_eviction_and_goes_on_from_there(start, namespace, name, kept, tmp_path):
    spec = example(name, namespace)
    spec["args"] = [str(steps := 4 * int(spec["args"][0]))]  # so that the eviction comes before the end
    job = start(spec)
    job.until(lambda status: "checkpoint" in status)
    faults.evict(job)

    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 1}
    first, second = status["attempts"]
    assert first["lastStep"] == status["resumedFrom"]["step"] == second["firstStep"] - 1
    assert (status["checkpoint"]["step"], status["progress"]["percent"]) == (steps, 100)
    assert [row.step for row in kept(job).metrics() if row.step] == list(range(1, steps + 1))
    assert {file.suffix for file in kept(job).download(tmp_path).artifacts} & {".safetensors", ".ckpt"}


@pytest.mark.slow
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launcher_trains_on_two_nodes_with_only_the_injected_variables(start, launcher):
    command = [*LAUNCHERS[launcher].split(), "train.py"]
    job = start({"nodes": 2, "command": command, "code": script(ACCELERATED)["code"], "restart": {"maxFailures": 0}})
    job.succeeds()
    for rank in range(2):
        assert f"rank {rank} of 2 learnt [[3, 5]]" in job.log(rank)
