"""MNIST as a workload of the shared loop."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from trainyard.api.trainers.mnist import Mnist
from trainyard_agent import JobError, busy
from trainyard_checkpoint.state import Part
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.loop.fingerprint import describe_weights, fingerprint_of
from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.order import Batch, Schedule, share, shuffled, step_rows
from trainyard_trainers.loop.output import prepare_output
from trainyard_trainers.loop.precision import autocast
from trainyard_trainers.loop.replicas import replicate
from trainyard_trainers.loop.training import Workload, train
from trainyard_trainers.loop.weights import load_weights, save_weights
from trainyard_trainers.mnist.digits import Digits, read_digits
from trainyard_trainers.mnist.network import Network, normalise

GLOBAL_BATCH = 64
EVALUATION_BATCH = 250
DECAY_SHARE = 0.5
"""The learning rate holds, then falls in a straight line to zero over this last share of the run."""


def train_mnist(parameters: Mnist, group: Group) -> None:
    with busy():
        with group.together():
            workload = _Classification(parameters, group)
        workload.connect()
    schedule = workload.schedule
    group.say(
        f"mnist: {schedule.rows:,} digits, {group.size} rank(s) on {group.device.type}, batch {schedule.batch_size}"
    )
    train(workload, schedule, group)


class _Classification(Workload):
    def __init__(self, parameters: Mnist, group: Group) -> None:
        self._parameters, self._group = parameters, group
        self._training = read_digits(locate(parameters.data), "train")
        self._test = read_digits(locate(parameters.eval_data or parameters.data), "t10k")
        self._output = prepare_output(parameters.output, group)
        batch_size = step_rows(parameters.batch_size, parameters.global_batch_size or GLOBAL_BATCH, group.size)
        self.schedule = Schedule(len(self._training.labels), batch_size, parameters.epochs, parameters.max_steps)

        torch.manual_seed(parameters.seed)
        self.model: torch.nn.Module = Network(parameters.dropout).to(group.device)
        if parameters.initial_weights:
            load_weights(self.model, locate(parameters.initial_weights))
        self._initial_weights = describe_weights(self.model) if parameters.initial_weights else None
        self._autocast = autocast(parameters.precision, group)
        # Each rank drops other activations. The CPU's generator keeps only a seed's low 32 bits.
        torch.manual_seed(zlib.crc32(f"{parameters.seed}/{group.rank}".encode()))
        self._optimizer = torch.optim.SGD(
            self.model.parameters(), parameters.learning_rate, parameters.momentum, nesterov=parameters.momentum > 0
        )

    def connect(self) -> None:
        """Check that all ranks found the same digits, and replicate the model. Every rank must call this."""
        found = self._group.gather((zlib.crc32(self._training.labels.data), zlib.crc32(self._test.labels.data)))
        for rank, labels in enumerate(found):
            if labels != found[0]:
                message = f"ranks 0 and {rank} found different digits in {locate(self._parameters.data)} or evalData"
                raise JobError(INVALID_DATA, f"{message}. Give every node the same files, or use S3")
        self._parallel = replicate(self.model, self._tensors(self._training, slice(1))[0])

    def state(self) -> Mapping[str, Part]:
        return {"model": self.model, "optimizer": self._optimizer}

    def fingerprint(self) -> dict[str, Any]:
        checksum = zlib.crc32(self._training.labels.data, zlib.crc32(self._training.images.data))
        data = f"{self.schedule.rows} digits with CRC-32 {checksum:08x}"
        return fingerprint_of(self._parameters, data, self._initial_weights)

    def step(self, batch: Batch) -> tuple[torch.Tensor, int]:
        group, parameters = self._group, self._parameters
        order = shuffled(self.schedule.rows, parameters.seed, batch.epoch)
        images, labels = self._tensors(self._training, order[share(batch.rows, group.rank, group.size)])
        remaining = 1 - self.schedule.done_before(batch)
        rate = parameters.learning_rate * min(1, remaining / DECAY_SHARE)
        # A checkpoint brings the settings that it was taken with, but the job's own settings must win.
        self._optimizer.param_groups[0].update(lr=rate, momentum=parameters.momentum, nesterov=parameters.momentum > 0)

        self._optimizer.zero_grad()
        with self._autocast():
            scores = self._parallel(images)
        loss = functional.nll_loss(scores, labels, reduction="sum")
        # Gradients are averaged over ranks. This makes it an average over rows, however unevenly they are shared.
        torch.autograd.backward(loss * (group.size / len(batch.rows)))
        self._optimizer.step()
        return loss, len(labels)

    def evaluate(self) -> dict[str, float]:
        everything = range(len(self._test.labels))
        mine = everything[share(everything, self._group.rank, self._group.size)]
        loss = correct = 0.0
        for start in mine[::EVALUATION_BATCH]:
            images, labels = self._tensors(self._test, slice(start, min(start + EVALUATION_BATCH, mine.stop)))
            with self._autocast():
                scores = self.model(images)
            loss += float(functional.nll_loss(scores, labels, reduction="sum"))
            correct += float((scores.argmax(1) == labels).sum())
        loss, correct, rows = self._group.sum(loss, correct, len(mine))
        return {"evalLoss": loss / rows, "accuracy": correct / rows, "evalRows": int(rows)}

    def save(self, epoch: int, step: int) -> Location:
        file = self._output / f"checkpoint-{epoch}.pth.tar"
        if self._group.leads:
            save_weights(self.model, file, epoch=epoch, step=step)
        return file

    def _tensors(self, digits: Digits, rows: slice | NDArray[np.int64]) -> tuple[torch.Tensor, torch.Tensor]:
        images, labels = (torch.from_numpy(values[rows]).to(self._group.device) for values in digits)
        return normalise(images), labels.long()
