"""Rating prediction as a workload of the shared loop."""

import math
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from trainyard.api.trainers.movielens import Movielens
from trainyard_agent import busy
from trainyard_checkpoint.state import Part
from trainyard_checkpoint.storage import Location
from trainyard_trainers.loop.fingerprint import describe_weights, fingerprint_of
from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.order import Batch, Schedule, share
from trainyard_trainers.loop.precision import autocast
from trainyard_trainers.loop.training import Workload, train
from trainyard_trainers.loop.weights import save_weights
from trainyard_trainers.movielens.ratings.epochs import CHUNK_ROWS, Epochs, Reader
from trainyard_trainers.movielens.ratings.statistics import Statistics
from trainyard_trainers.movielens.recommender.adam import RowAdam
from trainyard_trainers.movielens.recommender.exchange import exchange, own_part
from trainyard_trainers.movielens.recommender.network import Recommender

FINAL_FILE, BEST_FILE = "dlrm_model.pth", "dlrm_model_best.pth"
REDUCE_EVERY = 50
"""The steps between two sums of the loss over the workers. One such sum takes about as long as a step."""


class Inputs(NamedTuple):
    parameters: Movielens
    statistics: Statistics
    read: Reader
    """The reader of the indexed rows: those for training, then those for validation."""
    output: Location
    earlier: Recommender | None = None
    """The model that initialWeights names."""


def train_recommender(inputs: Inputs, group: Group) -> dict[str, float]:
    """Train on this worker, together with the others, and return the last evaluation."""
    torch.set_flush_denormal(True)  # weight decay makes dead units' weights denormal, which slows a CPU
    with busy(), group.together():
        workload = Regression(inputs, group)
    train(workload, workload.schedule, group, REDUCE_EVERY)
    return workload.metrics


class Regression(Workload):
    model: Recommender

    def __init__(self, inputs: Inputs, group: Group) -> None:
        parameters, statistics = inputs.parameters, inputs.statistics
        self._inputs, self._parameters, self._group = inputs, parameters, group
        if group.leads:
            inputs.output.check_writable()  # the driver's check may have been on another machine
        self.schedule = Schedule(
            statistics.rows, parameters.batch_size * group.size, parameters.epochs, parameters.max_steps
        )
        self._epochs = Epochs(inputs.read, statistics.rows, parameters.seed)

        torch.manual_seed(parameters.seed)
        mean = round(statistics.total / statistics.rows, 4)  # the last digits depend on how the rows were divided
        self.model = Recommender(
            statistics.users, statistics.movies, parameters.embedding_width, parameters.layers, mean
        )
        if inputs.earlier is not None:
            self.model.take_over(inputs.earlier)
        self.model.to(group.device)
        self._optimizer = RowAdam(self.model, parameters.weight_decay)
        self._dense = list(self.model.layers.parameters())
        self._autocast = autocast(parameters.precision, group)
        self._best: dict[str, Any] = {"rmse": None}
        self.metrics: dict[str, float] = {}

    def state(self) -> Mapping[str, Part]:
        ids = _SameIds(self._inputs.statistics)
        return {"ids": ids, "model": self.model, "optimizer": self._optimizer, "best": self._best}

    def fingerprint(self) -> dict[str, Any]:
        statistics, earlier = self._inputs.statistics, self._inputs.earlier
        data = f"{statistics.rows} ratings with checksum {statistics.checksum:016x}"
        found = fingerprint_of(self._parameters, data, None if earlier is None else describe_weights(earlier))
        return {name: value for name, value in found.items() if name not in ("workers", "snapshotEpochs")}

    def step(self, batch: Batch) -> tuple[torch.Tensor, int]:
        parameters, group = self._parameters, self._group
        users, movies, values = self._epochs.batch(batch.epoch, batch.rows)
        rows, mine = self.model.rows(users, movies), own_part(len(values), group)
        vectors = functional.embedding(rows[mine], self.model.table.data).requires_grad_()
        with self._autocast():
            predicted = self.model.rate(vectors)
        loss = functional.mse_loss(predicted, torch.from_numpy(values[mine]).to(group.device), reduction="sum")
        of_vectors, *dense = exchange(torch.autograd.grad(loss / len(rows), [vectors, *self._dense]), len(rows), group)

        rate = parameters.learning_rate * parameters.decay_factor ** ((batch.epoch - 1) // parameters.decay_epochs)
        self._optimizer.step(batch.after.step, rate, rows.flatten(), [of_vectors.flatten(0, 1), *dense])
        return loss, len(predicted)

    def evaluate(self) -> dict[str, float]:
        statistics, group = self._inputs.statistics, self._group
        part = share(range(statistics.rows, statistics.rows + statistics.eval_rows), group.rank, group.size)
        error = torch.zeros((), dtype=torch.float64, device=group.device)
        for start in range(part.start, part.stop, CHUNK_ROWS):
            users, movies, values = self._inputs.read(range(start, min(start + CHUNK_ROWS, part.stop)))
            with self._autocast():
                predicted = self.model(self.model.rows(users, movies))
            error += (predicted.double() - torch.from_numpy(values).to(group.device)).square().sum()
        total, count = group.sum(error, part.stop - part.start)
        rmse = math.sqrt(total / count)
        best = self._best["rmse"] = rmse if self._best["rmse"] is None else min(self._best["rmse"], rmse)
        self.metrics = {"evalLoss": total / count, "rmse": rmse, "bestRmse": best, "evalRows": int(count)}
        return self.metrics

    def save(self, epoch: int, step: int) -> Location | None:
        parameters, every = self._parameters, self._parameters.snapshot_epochs
        stopped = step >= (parameters.max_steps or math.inf)
        due = {
            BEST_FILE: self.metrics["rmse"] == self.metrics["bestRmse"],
            f"dlrm_model_epoch_{epoch}.pth": every > 0 and epoch % every == 0,
            FINAL_FILE: stopped or epoch >= parameters.epochs,
        }
        files = [self._inputs.output / name for name in due if due[name]]
        for file in files if self._group.leads else []:
            save_weights(self.model, file, epoch=epoch, step=step)
        return files[-1] if files else None


class _SameIds:
    """A part of the checkpoint that refuses a table of the right size whose rows stand for other users or movies."""

    def __init__(self, statistics: Statistics) -> None:
        self._checksum = [zlib.crc32(ids.tobytes()) for ids in (statistics.users, statistics.movies)]

    def state_dict(self) -> list[int]:
        return self._checksum

    def load_state_dict(self, checksum: list[int]) -> None:
        if checksum != self._checksum:
            raise ValueError("the data has other users or movies; initialWeights can carry a model over to them")
