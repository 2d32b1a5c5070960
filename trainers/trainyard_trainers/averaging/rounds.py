"""The rounds of training and averaging, wherever the workers run."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence

import torch
from torch.nn import functional

from trainyard.api.trainers.averaging import Averaging
from trainyard_agent import JobError, busy, report
from trainyard_checkpoint.checkpointer import Checkpointer
from trainyard_checkpoint.errors import NON_FINITE
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS
from trainyard_trainers.averaging.worker import Assignment, Network, Outcome, Weights, draw_samples
from trainyard_trainers.loop.fingerprint import describe_weights, fingerprint_of
from trainyard_trainers.loop.output import prepare_output
from trainyard_trainers.loop.ray_driver import DRIVER
from trainyard_trainers.loop.weights import load_weights, save_weights

MODEL_FILE = "averaged_model.pth"
EVALUATION_BATCH = 4096

Workers = Callable[[Sequence[Assignment], Weights], list[Outcome]]
"""A function that carries out every assignment from the same weights, and returns the outcomes in that order."""


def average(outcomes: Sequence[Outcome]) -> Weights:
    """Return the mean of the workers' weights, in which each worker counts by its number of samples."""
    samples = sum(outcome.samples for outcome in outcomes)
    return {
        name: torch.stack([one.weights[name].double() * one.samples for one in outcomes]).sum(0).div(samples).float()
        for name in outcomes[0].weights
    }


def assignments(parameters: Averaging, number: int) -> list[Assignment]:
    counts, training = parameters.samples, (parameters.epochs, parameters.batch_size, parameters.learning_rate)
    return [
        Assignment(worker, number, counts[worker % len(counts)], *training, parameters.seed)
        for worker in range(parameters.workers)
    ]


class Federation:
    """The driver's side of a run. The constructor checks the parameters, the first weights and the output."""

    def __init__(self, parameters: Averaging) -> None:
        if len(parameters.samples) > parameters.workers:
            message = f"samples has {len(parameters.samples)} counts, but there are {parameters.workers} workers"
            raise JobError(INVALID_PARAMETERS, f"{message}. Raise workers, or shorten the list")
        self._parameters = parameters
        self._file = prepare_output(parameters.output, DRIVER) / MODEL_FILE
        self._held_out = draw_samples(parameters.eval_samples, parameters.features, parameters.seed, "evaluation")
        torch.manual_seed(parameters.seed)
        self.model = Network(parameters.features, parameters.hidden_width)
        if parameters.initial_weights:
            load_weights(self.model, locate(parameters.initial_weights))
        self.metrics: dict[str, float] = {}
        """The last round's metrics."""

    def train(self, workers: Workers) -> None:
        """Train from the last checkpoint to the last round, and save the average."""
        checkpoints, rounds = self._checkpointer(), self._parameters.rounds
        done = checkpoints.restore()
        if done > rounds:
            message = f"the checkpoint is at round {done}, beyond this job's end, so the model is the longer run's"
            DRIVER.warn("CheckpointBeyondEnd", f"{message}. For a shorter run, use another checkpoint.uri")
        last = max(done, rounds)
        report(done, last)
        try:
            for number in range(done + 1, last + 1):
                self._round(number, workers)
                checkpoints.step(number)
            with busy():
                checkpoints.save(last)
                checkpoints.check_owner()
                save_weights(self.model, self._file, round=last)
        finally:
            checkpoints.close()  # a round that fails must not cost the save of the one before
        self._report(last, output=self._file.uri)
        DRIVER.say(f"after {last} round(s): {self._shown()}; saved {self._file}")

    def _checkpointer(self) -> Checkpointer:
        initial = describe_weights(self.model) if self._parameters.initial_weights else None
        # Here `rounds` is the run's length. `epochs` decides what each round learns, so it is in the fingerprint.
        fingerprint = fingerprint_of(self._parameters, "generated", initial) | {"epochs": self._parameters.epochs}
        del fingerprint["rounds"]
        settings = Settings.from_environment()
        if not settings.every_seconds:
            settings = dataclasses.replace(settings, every_steps=settings.every_steps or 1)
        return Checkpointer({"model": self.model, "metrics": self.metrics}, fingerprint=fingerprint, settings=settings)

    def _round(self, number: int, workers: Workers) -> None:
        began = time.perf_counter()
        outcomes = workers(assignments(self._parameters, number), dict(self.model.state_dict()))
        seconds = time.perf_counter() - began
        own = [self._held_out_loss(Network.with_weights(outcome.weights)) for outcome in outcomes]
        for worker, (outcome, held_out) in enumerate(zip(outcomes, own, strict=True)):
            losses = " ".join(f"{loss:.4f}" for loss in outcome.losses)
            work = f"{outcome.samples:,} samples in {outcome.seconds:.3f} s"
            DRIVER.say(f"round {number}, worker {worker}: {work}; loss by epoch {losses}; evalLoss {held_out:.4f}")
            if not all(map(math.isfinite, [*outcome.losses, held_out])):
                message = f"the loss of worker {worker} is not finite in round {number}, so the model was not saved"
                raise JobError(NON_FINITE, f"{message}. Lower learningRate")

        self.model.load_state_dict(average(outcomes))
        samples = sum(outcome.samples for outcome in outcomes)
        self.metrics.update(
            loss=sum(outcome.losses[-1] * outcome.samples for outcome in outcomes) / samples,
            evalLoss=self._held_out_loss(self.model),
            workersEvalLoss=sum(own) / len(own),
            evalRows=self._parameters.eval_samples,
        )
        self._report(number, samples_per_second=samples * self._parameters.epochs / seconds)
        DRIVER.say(f"round {number}/{self._parameters.rounds} in {seconds:.2f} s: {self._shown()}")

    def _held_out_loss(self, network: Network) -> float:
        inputs, targets = self._held_out
        with torch.no_grad():
            predicted = torch.cat([network(part) for part in torch.split(inputs, EVALUATION_BATCH)])
        return float(functional.mse_loss(predicted, targets))

    def _report(self, number: int, **facts: object) -> None:
        report(number, None, None, **facts, **self.metrics)

    def _shown(self) -> str:
        return ", ".join(f"{name} {self.metrics[name]:.6g}" for name in ("loss", "evalLoss", "workersEvalLoss"))
