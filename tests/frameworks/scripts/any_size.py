"""Trains with either framework, and prints each step's rows and weights. A row's label is its number, or tokens."""

import sys

import faults
import torch

ROWS = 59  # the last step has 6 of its 12 micro-batches, one of them short


def note(rows):
    print("rows", trainer.global_step if kind == "lightning" else trainer.state.global_step, *rows.tolist())


def weights(step, model):
    print("weights", step, sum(float(weight.detach().square().sum()) for weight in model.parameters()))


torch.manual_seed(0)
kind, inputs = sys.argv[1], torch.randn(ROWS, 4)
if kind == "lightning":
    import lightning

    class Regression(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, rows):
            output = self.layer(inputs[rows])
            output.register_hook(lambda gradient: note(rows) if gradient.any() else None)
            return (output - rows[:, None] / ROWS).square().mean()

        def optimizer_step(self, *arguments, **named):
            super().optimizer_step(*arguments, **named)
            weights(self.global_step, self), faults.after(self.global_step)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1, momentum=0.5)

    trainer = lightning.Trainer(max_epochs=4, accumulate_grad_batches=3, num_nodes=4, enable_checkpointing=False)
    trainer.fit(Regression(), torch.utils.data.DataLoader(range(ROWS), batch_size=2, shuffle=True))
else:
    import transformers

    class Mean(torch.nn.Linear):
        def forward(self, rows):
            output = super().forward(inputs[rows])
            output.register_hook(lambda gradient: note(rows) if gradient.any() else None)
            return {"loss": (output - rows[:, None] / ROWS).square().mean()}

    class Tokens(torch.nn.Linear):
        def forward(self, rows, labels, num_items_in_batch=None, **_):
            output = super().forward(inputs[rows])
            output.register_hook(lambda gradient: note(rows) if gradient.any() else None)
            return {"loss": torch.nn.functional.cross_entropy(output, labels, reduction="sum") / num_items_in_batch}

    class Notes(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            weights(state.global_step, model), faults.after(state.global_step)

    settings = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 3, "num_train_epochs": 4}
    settings |= {"optim": "sgd", "learning_rate": 0.1, "max_grad_norm": 0, "save_strategy": "no", "disable_tqdm": True}
    trainer = transformers.Trainer(
        Tokens(4, 3) if kind == "tokens" else Mean(4, 1),
        transformers.TrainingArguments("output", use_cpu=True, **settings),
        train_dataset=[{"rows": row, "labels": row % 3} for row in range(ROWS)],
        callbacks=[Notes()],
    )
    trainer.train()
