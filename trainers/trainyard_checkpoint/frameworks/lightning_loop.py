"""Makes one fit() of Lightning save and resume. Lightning's own resumption would begin the epoch's data anew."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from trainyard_checkpoint import errors
from trainyard_checkpoint.checkpointer import Checkpointer
from trainyard_checkpoint.frameworks.lightning_batch import SteadyBatch
from trainyard_checkpoint.frameworks.parts import Accessors, BestFiles
from trainyard_checkpoint.frameworks.position import Position, random_state
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.warning import warn

NOTED = "_trainyard_random_state"


def note_iterators(trainer: Any) -> None:
    """Have each data fetcher note the random state in which it makes its iterator. Call this before fit() loads."""
    fetcher = sys.modules[type(trainer.fit_loop).__module__.replace("fit_loop", "fetchers")]._DataFetcher
    if hasattr(original := fetcher.__iter__, "__wrapped__"):
        return

    @functools.wraps(original)
    def noting(self: Any) -> Any:
        setattr(self, NOTED, random_state(self.combined_loader.flattened))
        return original(self)

    fetcher.__iter__ = noting


class Loop:
    """A checkpoint is taken just before the batch that follows an optimizer step, and so after any validation."""

    def __init__(self, trainer: Any, settings: Settings, steady: SteadyBatch) -> None:
        self._trainer, self._loop, self._steady = trainer, trainer.fit_loop, steady
        self._ranks_before = trainer.world_size
        self._position = Position(lambda: list(self._loop._combined_loader.flattened))
        self._noted: object = None
        self._progress: list[Any] | None = None
        """The loop's counters in the loaded checkpoint, if it was taken within an epoch."""
        self._finished = False
        fingerprint = {
            "accumulate_grad_batches": steady.own_accumulation,
            **_numbers(trainer.lightning_module.hparams),
        }
        self._checkpointer = Checkpointer(self._parts(), fingerprint=fingerprint, settings=settings)
        self._step = self._checkpointer.restore() or trainer.global_step
        self._position.rescale(self._ranks_before, trainer.world_size)
        if self._progress is None:
            self._position.forget()
        self._loop.epoch_loop.advance = functools.partial(self._advance, self._loop.epoch_loop.advance)

    def finish(self) -> None:
        self.detach()
        self._finished = True
        self._checkpointer.save(self._trainer.global_step)
        self._checkpointer.close()

    def detach(self) -> None:
        vars(self._loop.epoch_loop).pop("advance", None)

    def _advance(self, original: Callable[[Any], None], fetcher: Any) -> None:
        if self._progress is not None:
            self._replay(fetcher)
        elif getattr(fetcher, NOTED) is not self._noted:
            self._position.begin_epoch(getattr(fetcher, NOTED))
        self._noted = getattr(fetcher, NOTED)
        if not fetcher.done:
            if self._trainer.global_step != self._step:
                self._step = self._trainer.global_step
                self._checkpointer.step(self._step)
            self._position.note_fetch()
        original(fetcher)

    def _replay(self, fetcher: Any) -> None:
        """Put back the counters that the start of an epoch has just reset, and bring the data to their place."""
        self._load_counters(self._progress or [])
        self._progress = None
        self._position.replay(lambda: iter(fetcher), first_epoch=not self._trainer.current_epoch)
        fetcher.fetched += max(0, self._position.batches - fetcher.fetched)
        fetcher.done |= fetcher.length is not None and fetcher.fetched >= fetcher.length

    def _parts(self) -> dict[str, Any]:
        trainer = self._trainer
        parts = {"model": trainer.lightning_module, "precision": trainer.precision_plugin}
        parts.update(_numbered("optimizer", trainer.strategy.optimizers))
        parts.update(_numbered("scheduler", [config.scheduler for config in trainer.lr_scheduler_configs]))
        parts.update({"datamodule": trainer.datamodule} if trainer.datamodule else {})
        best = BestFiles(
            lambda: [getattr(c, "best_model_path", "") for c in trainer.checkpoint_callbacks], trainer.global_rank
        )
        return {**parts, "trainer": Accessors(self._own_state, self._load), "data": self._position, "best": best}

    def _counters(self) -> list[Any]:
        epoch = self._loop.epoch_loop
        steps = epoch.automatic_optimization.optim_progress, epoch.manual_optimization.optim_step_progress
        return [
            self._loop.epoch_progress,
            epoch.batch_progress,
            epoch.scheduler_progress,
            epoch.val_loop.batch_progress,
            *steps,
        ]

    def _load_counters(self, states: list[Any]) -> None:
        for counter, state in zip(self._counters(), states):
            counter.load_state_dict(state)

    def _own_state(self) -> dict[str, Any]:
        trainer = self._trainer
        return {
            "counters": [counter.state_dict() for counter in self._counters()],
            "logged_steps": self._loop.epoch_loop._batches_that_stepped,
            "callbacks": {
                callback.state_key: state for callback in trainer.callbacks if (state := callback.state_dict())
            },
            "metrics": {name: float(value) for name, value in trainer.callback_metrics.items() if value.numel() == 1},
            "should_stop": bool(trainer.should_stop),
            "finished": self._finished,
            "ranks": trainer.world_size,
            "micro_batches": self._steady.micro_batches,
        }

    def _load(self, saved: dict[str, Any]) -> None:
        trainer = self._trainer
        if self._steady.dealt and saved.get("micro_batches") == self._steady.micro_batches:
            self._position.suits_any_size, self._ranks_before = True, saved["ranks"]
            for counts in (saved["counters"][1]["total"], saved["counters"][1]["current"]):  # of this rank's batches
                counts.update(
                    {name: -(-count * saved["ranks"] // trainer.world_size) for name, count in counts.items()}
                )
        elif saved.get("ranks", trainer.world_size) != trainer.world_size:
            warn(errors.INEXACT, "the number of ranks has changed, so Lightning may skip or repeat samples")
        self._load_counters(saved["counters"])
        self._progress = None if saved["finished"] else saved["counters"]
        self._loop.epoch_loop._batches_that_stepped, trainer.should_stop = saved["logged_steps"], saved["should_stop"]
        trainer.callback_metrics.update({name: torch.tensor(value) for name, value in saved["metrics"].items()})
        for callback in trainer.callbacks:
            if state := saved["callbacks"].get(callback.state_key):
                # A logger takes a new folder in each attempt, and ModelCheckpoint would then forget its best models.
                callback.__dict__.update({"dirpath": state["dirpath"]} if state.get("dirpath") else {})
                callback.load_state_dict(state)


def _numbered(name: str, parts: list[Any]) -> dict[str, Any]:
    return {f"{name}{number or ''}": part for number, part in enumerate(parts)}


def _numbers(hyperparameters: Any) -> dict[str, Any]:
    """Return the numeric hyperparameters that are not about the run's length. Texts are often paths, which may move."""
    return {
        name: value
        for name, value in dict(hyperparameters).items()
        if isinstance(value, (int, float)) and not any(word in str(name) for word in ("epoch", "step", "worker"))
    }
