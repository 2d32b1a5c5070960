"""Click-through-rate prediction as a workload of the shared loop."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from trainyard.api.trainers.ctr import Dcn, Dlrm
from trainyard_agent import busy
from trainyard_checkpoint.state import Part
from trainyard_checkpoint.storage import Location
from trainyard_trainers.clicks.model.files import ModelFiles, write_model_files
from trainyard_trainers.clicks.model.initial_weights import find_model_files, load_dense, load_tables
from trainyard_trainers.clicks.model.summary import summary
from trainyard_trainers.clicks.model.tables import Tables
from trainyard_trainers.clicks.training.auc import auc
from trainyard_trainers.clicks.training.heap import keep_freed_memory
from trainyard_trainers.clicks.training.inputs import open_inputs
from trainyard_trainers.clicks.training.shares import Share, read_shares
from trainyard_trainers.loop.fingerprint import describe_weights, fingerprint_of
from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.order import Batch, Intervals, Position, Schedule, share, step_rows
from trainyard_trainers.loop.output import prepare_output
from trainyard_trainers.loop.precision import autocast
from trainyard_trainers.loop.replicas import replicate
from trainyard_trainers.loop.training import Workload, train

GLOBAL_BATCH = 1024

Architecture = Callable[[Any, int], torch.nn.Module]
"""A function that makes the dense network from the parameters and the number of dense columns.

The network takes dense columns, embeddings and, for dropout, the number of the batch's first sample within the run.
"""


def train_ctr(architecture: Architecture, parameters: Dlrm | Dcn, group: Group) -> None:
    with busy():
        workload = Clicks(architecture, parameters, group)
    schedule, name = workload.schedule, type(parameters).__name__.lower()
    group.say(
        f"{name}: {schedule.rows:,} rows, {group.size} rank(s) on {group.device.type}, batch {schedule.batch_size}"
    )
    group.say(summary(workload.tables, workload.network))
    train(workload, schedule, group)


def schedule_of(parameters: Dlrm | Dcn, rows: int, ranks: int) -> Schedule:
    steps = parameters.max_steps or (None if parameters.epochs else parameters.default_steps)
    return Schedule(
        rows,
        batch_size=step_rows(parameters.batch_size, parameters.global_batch_size or GLOBAL_BATCH, ranks),
        epochs=parameters.epochs or steps or 1,  # an epoch has a step at least, so `steps` of them are no limit
        max_steps=steps,
        intervals=Intervals(parameters.display_every, parameters.eval_every, parameters.snapshot_every),
    )


class Clicks(Workload):
    def __init__(self, architecture: Architecture, parameters: Dlrm | Dcn, group: Group) -> None:
        keep_freed_memory()
        self._parameters, self._group = parameters, group
        self._training, self._evaluation = open_inputs(parameters, group)
        self.schedule = schedule_of(parameters, self._training.rows, group.size)
        self._shares: Iterator[Share] | None = None
        self._autocast = autocast(parameters.precision, group)

        torch.manual_seed(parameters.seed)
        self.network = architecture(parameters, self._training.dense_columns).to(group.device)
        with group.together():
            self._output = prepare_output(parameters.output, group)
            if initial := find_model_files(parameters.initial_weights) if parameters.initial_weights else None:
                load_dense(initial.dense, self.network)
        self._initial_weights = describe_weights(self.network) if initial else None
        sizes, width = parameters.slot_sizes, parameters.embedding_width
        rate = parameters.embedding_learning_rate or parameters.learning_rate
        self.tables = Tables(sizes, width, rate, parameters.seed, group)
        if initial:
            with group.together():
                keys = load_tables(initial, self.tables)
            group.say(f"starting from {initial.dense}, with vectors for {keys:,} of {sum(sizes):,} keys")

        self.model = torch.nn.ModuleDict({"tables": self.tables, "network": self.network})
        self._optimizer = torch.optim.SGD(self.network.parameters(), parameters.learning_rate)
        shapes = (1, self._training.dense_columns), (1, len(sizes), width)
        example = (torch.zeros(shape, device=group.device) for shape in shapes)
        self._parallel = replicate(self.network, *example) if group.size > 1 else self.network

    def state(self) -> Mapping[str, Part]:
        return {"model": self.model}  # plain SGD has no state

    def fingerprint(self) -> dict[str, Any]:
        return fingerprint_of(self._parameters, self._training.fingerprint, self._initial_weights)

    def step(self, batch: Batch) -> tuple[torch.Tensor, int]:
        group = self._group
        before = Position(batch.after.step - 1, batch.after.samples - len(batch.rows))
        if self._shares is None:
            self._shares = read_shares(self._training, lambda: (b.rows for b in self.schedule.batches(before)), group)
        mine = next(self._shares)
        first_sample = share(range(before.samples, batch.after.samples), group.rank, group.size).start

        self._optimizer.zero_grad()
        logits = self._logits(self._parallel, mine, first_sample)
        loss = binary_cross_entropy_with_logits(logits, mine.labels, reduction="sum")
        # DDP and TorchRec both average over ranks. This makes it an average over rows, however they are shared.
        torch.autograd.backward(loss * (group.size / len(batch.rows)))
        self._optimizer.step()
        return loss, len(mine.labels)

    def predict(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logits and the labels of this rank's evaluation rows."""
        once = Schedule(self._evaluation.rows, self.schedule.batch_size, 1, self._parameters.max_eval_batches)
        shares = read_shares(self._evaluation, lambda: (batch.rows for batch in once.batches(Position())), self._group)
        logits, labels = zip(*((self._logits(self.network, mine), mine.labels.clone()) for mine in shares), strict=True)
        return torch.cat(logits).cpu(), torch.cat(labels).cpu()

    def evaluate(self) -> dict[str, float]:
        logits, labels = self.predict()
        summed = binary_cross_entropy_with_logits(logits.double(), labels.double(), reduction="sum")
        loss, rows = self._group.sum(summed, len(labels))
        metrics = {"evalLoss": loss / rows, "evalRows": int(rows)}
        if (area := auc(logits.numpy(), labels.numpy(), self._group)) is None:
            self._group.warn("AucUndefined", f"all {rows:,.0f} evaluation rows have the same label, so there is no auc")
            return metrics
        return {"auc": area, **metrics}

    def save(self, epoch: int, step: int) -> Location:
        files = ModelFiles(self._output, self._parameters.snapshot_prefix or "", step)
        write_model_files(files, self.tables, self.network, self._group)
        return files.dense

    def _logits(self, network: torch.nn.Module, mine: Share, first_sample: int = 0) -> torch.Tensor:
        embedded = self.tables(mine.keys, mine.lengths)
        with self._autocast():
            logits: torch.Tensor = network(mine.dense, embedded, first_sample)
        return logits[: len(mine.labels)]
