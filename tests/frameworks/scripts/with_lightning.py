"""An ordinary Lightning script, with everything that makes resuming hard. Only `faults` is the test's."""

import os
import sys

import faults
import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

NODES = int(os.environ.get("WORLD_SIZE", 1))


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 22 * NODES

    def __getitem__(self, row):
        return torch.arange(4.0) * row / 22 + torch.randn(4)


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 1))

    def training_step(self, inputs):
        return torch.nn.functional.mse_loss(self.layers(inputs), inputs.sum(1, keepdim=True))

    def validation_step(self, inputs):
        self.log("score", float(abs(self.current_epoch - 1)), sync_dist=True)

    def on_before_optimizer_step(self, optimizer):
        faults.after(self.global_step)

    def on_train_batch_end(self, *_):
        print(
            "weights", self.global_step, faults.digest(self)
        ) if not self.trainer.fit_loop._should_accumulate() else None

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=0.01)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


lightning.seed_everything(0)
training = torch.utils.data.DataLoader(Noisy(), batch_size=2, shuffle=True, num_workers=int(sys.argv[1]))
best = ModelCheckpoint(monitor="score")
trainer = lightning.Trainer(
    max_epochs=4,
    accumulate_grad_batches=2,
    num_nodes=NODES,
    strategy="ddp" if NODES > 1 else "auto",
    callbacks=[best],
    log_every_n_steps=5,
    enable_progress_bar=False,
)
model = Regression()
trainer.fit(model, training, torch.utils.data.DataLoader(Noisy(), batch_size=22))
faults.after("the end")
if trainer.is_global_zero:
    chosen = Regression.load_from_checkpoint(best.best_model_path)
    print("result", faults.digest(model), faults.digest(chosen), trainer.global_step, trainer.current_epoch)
