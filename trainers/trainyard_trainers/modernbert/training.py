"""Masked-language-model training as a workload of the shared loop."""

import contextlib
import math
import zlib
from collections.abc import Mapping
from typing import Any

import torch
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from trainyard.api.trainers.modernbert import Modernbert
from trainyard_agent import JobError, busy, report
from trainyard_checkpoint.state import Part
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.loop.fingerprint import describe_weights, fingerprint_of
from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.order import Batch, Schedule, shuffled, step_rows
from trainyard_trainers.loop.output import prepare_output
from trainyard_trainers.loop.precision import autocast, resolve
from trainyard_trainers.loop.replicas import replicate
from trainyard_trainers.loop.training import Workload, train
from trainyard_trainers.modernbert.data.corpus import Corpus
from trainyard_trainers.modernbert.data.loading import load_data
from trainyard_trainers.modernbert.data.vocabulary import Vocabulary
from trainyard_trainers.modernbert.events import EventLog
from trainyard_trainers.modernbert.masking import NOTHING, Masked, mask, pack
from trainyard_trainers.modernbert.network import Network
from trainyard_trainers.modernbert.optimizer import adamw, learning_rate, update
from trainyard_trainers.modernbert.pretrained import load_pretrained, replace_weights

MIN_EVALUATION_BATCH = 4
MAX_EXPONENT = 80
"""Keeps perplexity within a float32."""
TEST_NAMES = {
    "evalLoss": "testLoss",
    "perplexity": "testPerplexity",
    "accuracy": "testAccuracy",
    "evalRows": "testRows",
}


def train_modernbert(parameters: Modernbert, group: Group) -> None:
    with busy():
        with group.together():
            workload = MaskedLanguageModel(parameters, group)
        workload.connect()
    where = f"{group.size} rank(s) on {group.device.type} in {resolve(parameters.precision, group.device)}"
    group.say(f"modernbert: {workload.schedule.rows:,} rows, {where}, batch {workload.schedule.batch_size}")
    train(workload, workload.schedule, group)
    with busy():
        workload.test()


class MaskedLanguageModel(Workload):
    def __init__(self, parameters: Modernbert, group: Group) -> None:
        self._parameters, self._group = parameters, group
        self._output = prepare_output(parameters.output, group)
        self._events = EventLog(self._output / "tensorboard")
        torch.manual_seed(parameters.seed)
        self._pretrained = load_pretrained(parameters.model)
        if parameters.initial_weights:
            replace_weights(self._pretrained.model, locate(parameters.initial_weights))
        self._first_weights = describe_weights(self._pretrained.model)
        self._vocabulary = Vocabulary(self._pretrained.tokenizer)
        max_length = min(parameters.max_length, self._pretrained.model.config.max_position_embeddings)
        self.data = load_data(parameters, self._vocabulary, max_length, group)
        per_rank = None if parameters.global_batch_size else parameters.batch_size * parameters.accumulation_steps
        batch_size = step_rows(per_rank, parameters.global_batch_size or 0, group.size)
        self.schedule = Schedule(len(self.data.training), batch_size, parameters.epochs, parameters.max_steps)

        self.model: torch.nn.Module = Network(self._pretrained.model).to(group.device)
        self._parallel: DistributedDataParallel | None = None
        self._optimizer = adamw(self.model)
        self._autocast = autocast(parameters.precision, group)
        self._rate, self._saved_step = 0.0, 0
        torch.manual_seed(zlib.crc32(f"{parameters.seed}/{group.rank}".encode()))  # for dropout

    def connect(self) -> None:
        """Check that all ranks found the same model and data, and replicate the model. Every rank must call this."""
        found = self._group.gather([self._first_weights, *(corpus and corpus.describe() for corpus in self.data)])
        for rank, theirs in enumerate(found):
            for first, other in zip(found[0], theirs, strict=True):
                if first != other:
                    message = f"for {locate(self._parameters.data)} and the model, rank 0 found {first}"
                    advice = "Give every node the same files, or use S3"
                    raise JobError(INVALID_DATA, f"{message}, but rank {rank} {other}. {advice}")
        if self._group.size > 1:  # one rank would only copy its gradients there and back
            self._parallel = replicate(self.model, *pack([NOTHING], self._group.device)[0])

    def state(self) -> Mapping[str, Part]:
        return {"model": self.model, "optimizer": self._optimizer, "events": self._events}

    def fingerprint(self) -> dict[str, Any]:
        by_content = self._parameters.model_copy(update={"model": self._first_weights, "test_data": None})
        return fingerprint_of(by_content, data=self.data.training.describe())

    def step(self, batch: Batch) -> tuple[torch.Tensor, int]:
        group, parameters, corpus = self._group, self._parameters, self.data.training
        order = shuffled(self.schedule.rows, parameters.seed, batch.epoch)[batch.rows.start : batch.rows.stop]
        mine = corpus.longest_first(order)[group.rank :: group.size]  # dealt out, so that ranks have similar work
        rows = [self._mask(corpus, row, parameters.seed, batch.epoch) for row in mine]
        terms = sum(len(row.labels) for row in rows)
        [all_terms] = group.sum(terms)

        total = torch.zeros((), device=group.device)
        count = max(1, math.ceil(len(rows) / parameters.batch_size))
        for index in range(count):
            inputs, labels = pack(rows[index::count] or [NOTHING], group.device)
            with self._parallel.no_sync() if self._parallel and index < count - 1 else contextlib.nullcontext():
                with self._autocast():
                    scores = (self._parallel or self.model)(*inputs)
                loss = functional.cross_entropy(scores.float(), labels, reduction="sum")
                # Gradients are averaged over ranks. This makes it an average over all the step's chosen tokens.
                torch.autograd.backward(loss * (group.size / all_terms))
            total += loss.detach()
        self._rate = learning_rate(parameters, batch.after.step, self.schedule.last_step(batch.after))
        update(self._optimizer, parameters, self._rate)
        return total, terms

    def evaluate(self) -> dict[str, float]:
        return self._measure(self.data.evaluation)

    def test(self) -> None:
        """Evaluate the final model on the test split, if there is one."""
        if self.data.test is None:
            return
        self.model.eval()
        with torch.no_grad():
            metrics: dict[str, Any] = {TEST_NAMES[name]: value for name, value in self._measure(self.data.test).items()}
        if self._group.leads:
            report(**metrics)
            self.record(self._saved_step, metrics)
        self._group.say("test: " + ", ".join(f"{name} {value:.6g}" for name, value in metrics.items()))

    def record(self, step: int, metrics: Mapping[str, float]) -> None:
        self._events.add(step, {**metrics, "learningRate": self._rate} if "loss" in metrics else metrics)

    def save(self, epoch: int, step: int) -> Location:
        folder, self._saved_step = self._output / "model", step
        if self._group.leads:
            self._pretrained.save(folder)
        return folder

    def _measure(self, corpus: Corpus) -> dict[str, float]:
        """Return the metrics of a split, under masks that depend on neither the epoch nor the seed."""
        group, size = self._group, max(MIN_EVALUATION_BATCH, self._parameters.batch_size)
        mine = range(group.rank, len(corpus), group.size)
        sums, terms = torch.zeros(2, dtype=torch.float64, device=group.device), 0
        for start in range(0, len(mine), size):
            rows = [self._mask(corpus, row, seed=0, epoch=0) for row in mine[start : start + size]]
            inputs, labels = pack(rows, group.device)
            with self._autocast():
                scores = self.model(*inputs)
            sums[0] += functional.cross_entropy(scores.float(), labels, reduction="sum")
            sums[1] += (scores.argmax(1) == labels).sum()
            terms += len(labels)
        summed, correct, all_terms, all_rows = group.sum(*sums.tolist(), terms, len(mine))
        loss = summed / all_terms
        perplexity = math.exp(min(loss, MAX_EXPONENT))
        return {"evalLoss": loss, "perplexity": perplexity, "accuracy": correct / all_terms, "evalRows": int(all_rows)}

    def _mask(self, corpus: Corpus, row: int, seed: int, epoch: int) -> Masked:
        return mask(corpus[row], self._vocabulary, self._parameters.mask_probability, seed=seed, epoch=epoch, row=row)
