"""ModernBERT-base's real tokens a second, beside a stock Trainer that pads every abstract to 512."""

import os
import random
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
import transformers

from benchmarks.figures import judge, show
from tests.modernbert import pubmed, tiny
from trainyard.api.trainers.modernbert import Modernbert
from trainyard_trainers.loop.group import join
from trainyard_trainers.loop.order import Position
from trainyard_trainers.loop.precision import resolve
from trainyard_trainers.modernbert.pretrained import load_pretrained
from trainyard_trainers.modernbert.training import MaskedLanguageModel

PADDED = 512
LENGTHS = [220, 278, 317, 350, 384, 451]
"""Evenly spaced quantiles of the lengths of PubMedQA's 1,000 abstracts in ModernBERT's tokens, whose mean is 335."""


def run(_runs):
    """Each side takes one step to warm up and one on each abstract, in turns, so that both meet the same machine."""
    group = join()
    precision = resolve("auto", group.device)
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, XDG_CACHE_HOME=scratch):
        folder = Path(scratch)
        name = os.environ.get("TRAINYARD_MODERNBERT") or write_random_base(folder / "model")
        stock = load_pretrained(str(name))
        texts = abstracts(stock.tokenizer)
        data = str(tiny.write_texts(folder / "rows.jsonl", texts))
        ours = MaskedLanguageModel(
            Modernbert(model=str(name), data=data, eval_data=data, output=scratch, max_length=PADDED), group
        )
        ours.connect()
        turns = Turns(ours)
        stock_trainer(stock, [texts[0], *texts], precision, scratch, turns).train()
        tokens = len(ours.data.training.tokens)
    torch.distributed.destroy_process_group()
    setting = f"batch 1, {precision}, {group.device.type}, {torch.get_num_threads()} thread(s)"
    print(f"  {len(texts)} abstracts of {tokens / len(texts):.0f} tokens on average; {setting}")
    speeds = {side: show(side, [tokens / sum(seconds[1:])], "tokens/s") for side, seconds in turns.seconds.items()}
    judge("Trainyard / stock Trainer", speeds["Trainyard"] / speeds["stock Trainer"], at_least=1.5)


def write_random_base(folder):
    config = transformers.ModernBertConfig(pad_token_id=0)
    transformers.ModernBertForMaskedLM(config).save_pretrained(folder)
    tiny.tokenizer([f"w{number}" for number in range(config.vocab_size - len(tiny.SPECIAL))]).save_pretrained(folder)
    return folder


def abstracts(tokenizer):
    """Real ones nearest to LENGTHS where there are the data and the tokenizer, else words that are one token each."""
    if os.environ.get("TRAINYARD_DATA") and os.environ.get("TRAINYARD_MODERNBERT"):
        by_length = {len(tokenizer.encode(text)): text for text in pubmed.abstracts(os.environ["TRAINYARD_DATA"])}
        return [by_length[min(by_length, key=lambda found: abs(found - length))] for length in LENGTHS]
    words = ["the", "of", "cell", "gene"] if os.environ.get("TRAINYARD_MODERNBERT") else [f"w{n}" for n in range(9999)]
    return [" ".join(random.Random(length).choices(words, k=length - 2)) for length in LENGTHS]


def stock_trainer(stock, texts, precision, folder, turns):
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=1,
        num_train_epochs=1,
        learning_rate=2e-5,
        warmup_steps=100,
        bf16=precision == "bf16",
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        stock.model,
        arguments,
        data_collator=transformers.DataCollatorForLanguageModeling(stock.tokenizer),
        train_dataset=[
            stock.tokenizer(text, padding="max_length", max_length=PADDED, truncation=True) for text in texts
        ],
        callbacks=[turns],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


class Turns(transformers.TrainerCallback):
    """Times each step of the stock Trainer, and then one of ours."""

    def __init__(self, ours):
        self.seconds = {"Trainyard": [], "stock Trainer": []}
        batches = list(ours.schedule.batches(Position()))
        self._ours, self._batches = ours, iter([batches[0], *batches])

    def on_step_begin(self, *_, **__):
        self._began = now()

    def on_step_end(self, *_, **__):
        between = now()
        self._ours.step(next(self._batches))
        self.seconds["stock Trainer"].append(between - self._began)
        self.seconds["Trainyard"].append(now() - between)


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()
