"""Makes a transformers Trainer save at the job's cadence and on SIGTERM, resume exactly, and report."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import glob
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from transformers import TrainerCallback
from transformers.trainer_utils import get_last_checkpoint

from trainyard_agent import JobError, busy, keep, report
from trainyard_checkpoint import errors
from trainyard_checkpoint.checkpointer import Checkpointer
from trainyard_checkpoint.frameworks.parts import Accessors, BestFiles, TrainedWeights, settings_for_next_loop
from trainyard_checkpoint.frameworks.position import Position
from trainyard_checkpoint.frameworks.transformers_batch import SteadyBatch
from trainyard_checkpoint.memory import resuming
from trainyard_checkpoint.reading.loading import load
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.state.models import unwrapped
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_checkpoint.warning import warn

OWN_LOADING = ("_load_from_checkpoint", "_load_optimizer_and_scheduler", "_load_scaler", "_load_rng_state")
NOT_THE_MODEL = ("optimizer", "scheduler", "rng_state", "scaler")
SAME_TO_RESUME = ("per_device_train_batch_size", "gradient_accumulation_steps", "learning_rate", "seed", "data_seed")


def resumable(trainer: Any) -> Any:
    """Make the trainer's train() resume from checkpoint.uri and save there. Return the trainer."""
    trainer.train = functools.partial(train, trainer, trainer.train)
    return trainer


def train(
    trainer: Any, original: Callable[..., Any], resume_from_checkpoint: Any = None, *more: Any, **named: Any
) -> Any:
    """Run the trainer's own train(), which `original` is."""
    if any(isinstance(callback, _Reporter) for callback in trainer.callback_handler.callbacks):
        return original(resume_from_checkpoint, *more, **named)  # a subclass or a second wrapper has called this
    settings = settings_for_next_loop()
    keep(trainer.args.output_dir)

    def run(folder: Any) -> Any:
        return original(resume_from_checkpoint=folder, **named) if not more else original(folder, *more, **named)

    with _callback(trainer, _Reporter()), _wrapped(trainer, "evaluate", _while_busy):
        if not settings.uri:
            return run(resume_from_checkpoint)
        if obstacle := _obstacle(trainer, named.get("trial") or (more and more[0])):
            advice = "The Trainer's own checkpoints are kept and resumed, so set save_steps low enough"
            warn(errors.FALLBACK, f"checkpoint.automatic cannot save {obstacle}. {advice}")
            own = os.path.isdir(trainer.args.output_dir) and get_last_checkpoint(trainer.args.output_dir)
            return run(own if own and not named.get("trial") else resume_from_checkpoint)
        try:
            return _Loop(trainer, settings, None).run(run, resume_from_checkpoint)
        except _OtherStep as other:
            return _Loop(trainer, settings, other.step).run(run, resume_from_checkpoint)


def _obstacle(trainer: Any, trial: object) -> str | None:
    known = {
        "DeepSpeed's state": trainer.is_deepspeed_enabled,
        "the Trainer's FSDP": trainer.is_fsdp_enabled,
        "a run with auto_find_batch_size": trainer.args.auto_find_batch_size,
        "a hyperparameter search": trial,
        "a run on XLA": trainer.args.device.type == "xla",
        "under transformers before 4.46": not hasattr(trainer, "get_batch_samples"),
    }
    return next((name for name, present in known.items() if present), None)


class _OtherStep(Exception):
    """The checkpoint that was restored is not the one that the Trainer was told of, since that one was damaged."""

    def __init__(self, step: int) -> None:
        self.step = step


class _Reporter(TrainerCallback):  # type: ignore[misc]
    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            report(step=state.global_step, total_steps=state.max_steps)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any] | None = None, **_: Any) -> None:
        if state.is_world_process_zero:
            reserved = ("step", "total_steps", "checkpoint", "checkpoint_step", "output")
            report(
                step=state.global_step, **{name: value for name, value in (logs or {}).items() if name not in reserved}
            )


class _Loop(TrainerCallback):  # type: ignore[misc]
    """One call of train(). A checkpoint is taken just before a step fetches its batches, after any evaluation."""

    def __init__(self, trainer: Any, settings: Settings, step: int | None) -> None:
        self._trainer, self._settings = trainer, settings
        self._saved = self._look(step) if step != 0 else None
        self._loader: Any = None
        self._position = Position(lambda: [self._loader])
        self._checkpointer: Checkpointer | None = None
        self._iterator: Iterator[Any] | None = None
        self._step, self._finished, self._epoch = 0, False, 0
        self._fingerprint = {name: getattr(trainer.args, name) for name in SAME_TO_RESUME}
        self._steady = SteadyBatch(trainer, lambda: self._position.batches)

    def run(self, run: Callable[[Any], Any], users_folder: Any) -> Any:
        """Run train(). The Trainer is given a folder with only its state, from which it works out where to go on."""
        trainer = self._trainer
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            if self._saved:
                with open(os.path.join(folder, "trainer_state.json"), "w") as file:
                    file.write(self._saved["state"])
                for name in filter(functools.partial(hasattr, trainer), OWN_LOADING):
                    stack.enter_context(_wrapped(trainer, name, lambda *_, **__: None))
            stack.enter_context(_wrapped(trainer, "get_train_dataloader", self._note_loader))
            stack.enter_context(_wrapped(trainer, "get_batch_samples", self._fetch))
            stack.enter_context(_wrapped(trainer, "_load_best_model", self._load_best))
            stack.enter_context(_callback(trainer, self))
            stack.callback(
                setattr, trainer.args, "gradient_accumulation_steps", trainer.args.gradient_accumulation_steps
            )
            for name, wrapper in self._steady.wrappers().items():
                stack.enter_context(_wrapped(trainer, name, wrapper))
            return run(folder if self._saved else users_folder)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._position.suits_any_size = self._is_same_training()
        self._checkpointer = Checkpointer(self._parts(), fingerprint=self._fingerprint, settings=self._settings)
        told = json.loads(self._saved["state"])["global_step"] if self._saved else 0
        if (step := self._checkpointer.restore()) != told:
            self._checkpointer.close()
            raise _OtherStep(step)
        self._step = state.global_step
        if self._saved:
            state.best_model_checkpoint = json.loads(self._saved["state"])["best_model_checkpoint"]
            self._finished = self._saved["finished_at"] == state.max_steps
            if self._position.suits_any_size:
                self._position.rescale(self._saved["ranks"], args.world_size)
            else:
                warn(errors.INEXACT, "the number of ranks has changed, so the Trainer may skip or repeat samples")

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._iterator, self._epoch = None, int(state.epoch or 0)
        if self._position.saved_batches is None:
            self._position.begin_epoch()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._finish()

    def _is_same_training(self) -> bool:
        """Return whether each step has the samples that it would have had in the run that saved the checkpoint."""
        saved, dealt = self._saved, self._steady.dealt
        if not saved or saved["ranks"] == self._trainer.args.world_size:
            return True
        return bool(dealt and saved.get("micro_batches") == self._steady.micro_batches)

    def _look(self, step: int | None) -> dict[str, Any] | None:
        try:
            with busy():
                in_memory = resuming.preview(self._settings, "trainer") if step is None else None
                found: dict[str, Any] = in_memory or load(self._settings.uri or "", ["trainer"], step)["trainer"]
        except JobError as error:
            if error.reason != NOT_FOUND:
                raise
            return None
        return found

    def _parts(self) -> dict[str, Any]:
        trainer, model = self._trainer, unwrapped(self._trainer.model)
        parts = {
            "model": TrainedWeights(model) if getattr(model, "peft_config", None) else model,
            "optimizer": getattr(trainer.optimizer, "optimizer", trainer.optimizer),
            "scheduler": trainer.lr_scheduler,
            "scaler": trainer.accelerator.scaler,
            "trainer": Accessors(self._own_state, self._load_callbacks),
            "data": self._position,
            "best": BestFiles(self._best_files, trainer.args.process_index),
        }
        return {name: part for name, part in parts.items() if part is not None}

    def _own_state(self) -> dict[str, Any]:
        trainer = self._trainer
        fields = {field.name: getattr(trainer.state, field.name) for field in dataclasses.fields(trainer.state)}
        return {
            "state": json.dumps(fields) if trainer.state.is_world_process_zero else "",
            "callbacks": [callback.state().get("attributes", {}) for callback in self._stateful_callbacks()],
            "finished_at": trainer.state.max_steps if self._finished else None,
            "ranks": trainer.args.world_size,
            "micro_batches": self._steady.micro_batches,
        }

    def _load_callbacks(self, saved: dict[str, Any]) -> None:
        for callback, attributes in zip(self._stateful_callbacks(), saved["callbacks"]):
            vars(callback).update(attributes)

    def _stateful_callbacks(self) -> list[Any]:
        return [callback for callback in self._trainer.callback_handler.callbacks if hasattr(callback, "from_state")]

    def _best_files(self) -> list[str]:
        folder = self._trainer.args.load_best_model_at_end and self._trainer.state.best_model_checkpoint
        files = sorted(glob.glob(os.path.join(glob.escape(folder), "**"), recursive=True)) if folder else []
        return [file for file in files if not os.path.basename(file).startswith(NOT_THE_MODEL)]

    def _note_loader(self, original: Callable[[], Any]) -> Any:
        self._loader = original()
        self._steady.take_over(self._loader)
        return self._loader

    def _fetch(self, original: Callable[..., Any], theirs: Iterator[Any], *more: Any, **named: Any) -> Any:
        trainer = self._trainer
        assert self._checkpointer
        if self._finished:
            trainer.control.should_training_stop = True
            return [], None
        if trainer.state.global_step != self._step:
            self._step = trainer.state.global_step
            self._checkpointer.step(self._step)
        if self._iterator is None:
            self._iterator = _noted(self._resumed(theirs), self._position)
        return original(self._iterator, *more, **named)

    def _resumed(self, theirs: Iterator[Any]) -> Iterator[Any]:
        """Return this epoch's iterator. The Trainer's own way of skipping batches would change the random numbers."""
        args, done = self._trainer.args, self._position.saved_batches
        if done is None or not self._saved:
            return theirs
        with contextlib.suppress(TypeError):
            done = -1 if done >= len(self._loader) else done
        if done < 0 or args.ignore_data_skip or not self._position.suits_any_size:
            self._position.forget()
            self._position.begin_epoch()
            self._position.batches = 0 if args.ignore_data_skip else self._skipped()
            return theirs
        if hasattr(self._loader, "set_epoch"):
            self._loader.set_epoch(self._epoch)
        return self._position.replay(lambda: iter(self._loader), first_epoch=not self._epoch)

    def _skipped(self) -> int:
        """Return how many of this epoch's batches the Trainer passes over by its own count."""
        accumulation, step = self._trainer.args.gradient_accumulation_steps, self._trainer.state.global_step
        with contextlib.suppress(TypeError):
            step %= max(1, -(-len(self._loader) // accumulation))
        return int(step * accumulation)

    def _load_best(self, original: Callable[[], None]) -> None:
        self._finish()
        original()

    def _finish(self) -> None:
        checkpointer, self._checkpointer, self._finished = self._checkpointer, None, True
        if checkpointer:
            checkpointer.save(self._trainer.state.global_step)
            checkpointer.close()


def _noted(iterator: Iterator[Any], position: Position) -> Iterator[Any]:
    while True:
        position.note_fetch()
        try:
            batch = next(iterator)
        except StopIteration:
            return
        yield batch


def _while_busy(original: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    with busy():
        return original(*arguments, **named)


@contextlib.contextmanager
def _wrapped(trainer: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Within the block, a method of this one trainer calls the wrapper, with the original as its first argument."""
    own = vars(trainer).get(name)
    setattr(trainer, name, functools.partial(wrapper, getattr(trainer, name)))
    try:
        yield
    finally:
        delattr(trainer, name) if own is None else setattr(trainer, name, own)


@contextlib.contextmanager
def _callback(trainer: Any, callback: Any) -> Iterator[None]:
    trainer.add_callback(callback)
    try:
        yield
    finally:
        trainer.remove_callback(callback)
