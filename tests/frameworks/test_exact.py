"""An unedited script under checkpoint.automatic goes through the very weights of a run without Trainyard."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from tests.keeping.jobs import fetched, keeping, kept, separate_pods
from tests.local.jobs import manifest, run

SCRIPTS = Path(__file__).parent / "scripts"
PRELOAD = {
    "hugging_face": ["transformers.trainer", "transformers.models.llama.modeling_llama"],
    "with_lightning": ["lightning", "torch._dynamo"],
}
# An epoch has 6 steps. SIGTERM stops a job one step later, so these stop within an epoch and at its edge.
FAULTS = [[2, "SIGKILL"], [4, "SIGTERM"], [8, "SIGTERM"], [16, "SIGKILL"], ["the end", "SIGKILL"]]

pytestmark = pytest.mark.integration


def train(folder, name, workers, nodes, faults=None):
    files = {file: (SCRIPTS / file).read_text() for file in (f"{name}.py", "faults.py")}
    spec = {"script": f"{name}.py", "args": [str(workers)], "code": {"files": files}, "nodes": nodes}
    spec["restart"] = {"preload": PRELOAD[name], "maxFailures": 9}
    if faults:
        spec["checkpoint"] = {"uri": f"{tempfile.gettempdir()}/volume/run", "automatic": True, "everySteps": 1}
        spec["env"] = [{"name": "FAULTS", "value": json.dumps(faults)}]
    result = run(manifest(**spec), folder)
    assert result.status.phase == "Succeeded", (result.status.message, result.log)
    return result


def weights(result):
    return set(re.findall(r"\[rank 0\] weights (\d+) (\w+)", result.log))


@pytest.mark.parametrize("name", PRELOAD)
@pytest.mark.parametrize(
    ("workers", "nodes"),
    [(2, 1), pytest.param(0, 1, marks=pytest.mark.slow), pytest.param(1, 2, marks=pytest.mark.slow)],
)
def test_faults_change_no_weight(tmp_path, monkeypatch, name, workers, nodes):
    if (name, nodes) != ("with_lightning", 2):  # Lightning sends rank 0's absolute paths to all ranks
        separate_pods(monkeypatch)
    unbroken, broken = train(tmp_path, name, workers, nodes), train(tmp_path, name, workers, nodes, FAULTS)
    assert len(weights(unbroken)) == 24
    assert sorted(weights(broken) ^ weights(unbroken)) == [], broken.log
    [expected] = re.findall(r"\[rank 0\] result .*", unbroken.log)
    assert expected in broken.log
    assert (broken.status.attempt, broken.status.progress.summary) == (6, "24/24 (100%)")
    on_each_node = {"ArtifactsDiffer"} if nodes > 1 else set()  # trainer_state.json holds each node's own timings
    assert broken.warnings.keys() <= {"Killed", "ExitCode", *on_each_node}
    assert len(re.findall(r"\[rank 0\] weights", broken.log)) <= 24 + 4  # a kill costs the steps since the last save

    files = fetched(broken, tmp_path / "got")
    assert (
        "final/model.safetensors" in files if name == "hugging_face" else any(path.endswith(".ckpt") for path in files)
    )
    rows = kept(broken).metrics()
    assert [row.step for row in rows if row.step] == list(range(1, 25))
    assert {5, 10, 20} <= {row.step for row in rows if "loss" in row.values} <= {1, 5, 10, 15, 20, 24}


@pytest.mark.slow
def test_a_set_up_that_cannot_be_served_resumes_the_trainers_own_checkpoint_and_says_so(tmp_path, monkeypatch):
    separate_pods(monkeypatch)
    program = """
        import torch, transformers
        class Line(torch.nn.Linear):
            def forward(self, x):
                print("at step", trainer.state.global_step)
                if (ATTEMPT, trainer.state.global_step) == (1, 3):
                    all_stored("output"), os.kill(os.getppid(), signal.SIGKILL)
                return {"loss": super().forward(x).square().mean()}
        arguments = transformers.TrainingArguments("output", max_steps=4, save_steps=2, auto_find_batch_size=True)
        trainer = transformers.Trainer(Line(2, 1), arguments, train_dataset=[{"x": x} for x in torch.ones(64, 2)])
        trainer.train()
    """
    checkpoint = {"uri": f"{tempfile.gettempdir()}/volume/run", "automatic": True}
    result = keeping(program, tmp_path, artifacts={"paths": None}, checkpoint=checkpoint)
    assert re.findall(r"at step (\d)", result.log) == list("012323")
    assert "auto_find_batch_size" in result.warnings["CheckpointFallback"]


@pytest.mark.slow
def test_a_strategy_that_cannot_be_served_resumes_lightnings_own_checkpoint_and_says_so(tmp_path, monkeypatch):
    separate_pods(monkeypatch)
    program = """
        import lightning, torch
        class Own(lightning.pytorch.strategies.SingleDeviceStrategy):
            pass
        class Line(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 1)
            def training_step(self, x):
                print("at step", self.global_step)
                if (ATTEMPT, self.global_step) == (1, 3):
                    all_stored("lightning_logs"), os.kill(os.getppid(), signal.SIGKILL)
                return self.layer(x).square().mean()
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters())
        trainer = lightning.Trainer(max_epochs=2, strategy=Own(), enable_progress_bar=False)
        trainer.fit(Line(), torch.utils.data.DataLoader(torch.ones(2, 2)))
    """
    checkpoint = {"uri": f"{tempfile.gettempdir()}/volume/run", "automatic": True}
    result = keeping(program, tmp_path, artifacts={"paths": None}, checkpoint=checkpoint)
    assert re.findall(r"at step (\d)", result.log) == list("012323")
    assert "under Own" in result.warnings["CheckpointFallback"]
