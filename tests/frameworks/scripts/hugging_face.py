"""An ordinary Trainer script, with everything that makes resuming hard. Only `faults` is the test's."""

import os
import sys

import faults
import torch
from transformers import (
    EarlyStoppingCallback,
    LlamaConfig,
    LlamaForCausalLM,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)


class Noisy(torch.utils.data.Dataset):
    """Counting, with one token drawn anew whenever a row is loaded."""

    def __len__(self):
        return 22 * int(os.environ.get("WORLD_SIZE", 1))

    def __getitem__(self, row):
        tokens = (row + torch.arange(8)) % 32
        tokens[3] = torch.randint(32, ())
        return {"input_ids": tokens, "labels": tokens}


class Faults(TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, **_):
        faults.after(state.global_step)

    def on_step_end(self, args, state, control, model, **_):
        print("weights", state.global_step, faults.digest(model))


class Subclass(Trainer):
    def train(self, *arguments, **named):
        return super().train(*arguments, **named)


set_seed(0)
sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
model = LlamaForCausalLM(LlamaConfig(**sizes, attention_dropout=0.2))
arguments = TrainingArguments(
    "output",
    use_cpu=True,
    num_train_epochs=4,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    dataloader_num_workers=int(sys.argv[1]),
    learning_rate=0.01,
    logging_steps=5,
    eval_strategy="epoch",
    save_strategy="epoch",
    load_best_model_at_end=True,
    metric_for_best_model="score",
    save_on_each_node=True,
    disable_tqdm=True,
    ddp_find_unused_parameters=False,
)
trainer = Subclass(
    model,
    arguments,
    train_dataset=Noisy(),
    eval_dataset=torch.utils.data.Subset(Noisy(), range(4)),
    compute_metrics=lambda _: {"score": -abs(trainer.state.epoch - 2)},
    callbacks=[Faults(), EarlyStoppingCallback(3)],
)
trainer.train()
faults.after("the end")
print("result", faults.digest(model), trainer.state.global_step, trainer.state.best_global_step)
trainer.save_model("final")
