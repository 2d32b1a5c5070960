"""The one explicit line, outside any job, with two loops in one script."""

import os
import subprocess
import sys

import pytest

TRANSFORMERS = """
import sys, torch
from transformers import Trainer, TrainingArguments
from trainyard_checkpoint.frameworks.transformers import resumable

class Line(torch.nn.Linear):
    def forward(self, x):
        print("forward", self.in_features)
        return {"loss": super().forward(x).square().mean()}

for width, steps in ((2, 3), (4, int(sys.argv[1]))):
    arguments = TrainingArguments("output", max_steps=steps, save_strategy="no", disable_tqdm=True)
    resumable(Trainer(Line(width, 1), arguments, train_dataset=[{"x": x} for x in torch.ones(64, width)])).train()
"""
LIGHTNING = """
import sys, lightning, torch
from trainyard_checkpoint.frameworks.lightning import Resumable

class Line(lightning.LightningModule):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, 1)
    def training_step(self, x):
        print("forward", self.layer.in_features)
        return self.layer(x).square().mean()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

for width, steps in ((2, 3), (4, int(sys.argv[1]))):
    trainer = lightning.Trainer(max_steps=steps, callbacks=[Resumable()], enable_progress_bar=False)
    trainer.fit(Line(width), torch.utils.data.DataLoader(torch.ones(8, width)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("program", [TRANSFORMERS, LIGHTNING], ids=["transformers", "lightning"])
def test_a_finished_loop_is_not_done_again_and_a_longer_one_goes_on(tmp_path, program):
    def steps_taken(steps):
        environment = os.environ | {"TRAINYARD_CHECKPOINT_URI": str(tmp_path / "run")}
        output = subprocess.check_output([sys.executable, "-c", program, str(steps)], env=environment, text=True)
        return output.count("forward 2"), output.count("forward 4")

    assert [steps_taken(2), steps_taken(7)] == [(3, 2), (0, 5)]
