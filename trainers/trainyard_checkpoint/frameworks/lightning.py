"""Makes a Lightning Trainer save at the job's cadence and on SIGTERM, resume exactly, and report."""

from __future__ import annotations

import contextlib
import functools
import glob
import importlib
import importlib.util
import math
import os
import sys
from collections.abc import Callable
from typing import Any

from trainyard_agent import busy, keep, report
from trainyard_checkpoint import errors
from trainyard_checkpoint.frameworks import lightning_loop
from trainyard_checkpoint.frameworks.lightning_batch import SteadyBatch
from trainyard_checkpoint.frameworks.parts import settings_for_next_loop
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.warning import warn

SERVED = ("SingleDeviceStrategy", "DDPStrategy")
RESERVED = ("step", "total_steps", "checkpoint", "checkpoint_step", "output")


class _Hooks:
    """The callback's methods. Lightning has two packages, and each wants a subclass of its own Callback."""

    _loop: lightning_loop.Loop | None = None
    _steady: SteadyBatch | None = None
    _validating: contextlib.ExitStack | None = None

    def setup(self, trainer: Any, module: Any, stage: str) -> None:
        if stage != "fit" or not Settings.from_environment().uri:
            return
        if _is_served(trainer):
            lightning_loop.note_iterators(trainer)
            self._steady = self._steady or SteadyBatch(trainer, module)
            return
        advice = "Lightning's own checkpoints are kept and resumed, so have ModelCheckpoint save often"
        warn(errors.FALLBACK, f"checkpoint.automatic cannot save under {type(trainer.strategy).__name__}. {advice}")
        connector = trainer._checkpoint_connector
        connector._restore_modules_and_callbacks = functools.partial(
            _restore_own, trainer, connector._restore_modules_and_callbacks
        )

    def on_train_start(self, trainer: Any, module: Any) -> None:
        settings = settings_for_next_loop()
        if settings.uri and self._steady:
            self._loop = lightning_loop.Loop(trainer, settings, self._steady)
        for folder in _folders(trainer):
            keep(folder)

    def on_before_backward(self, trainer: Any, module: Any, loss: Any) -> None:
        if self._steady:
            self._steady.weigh(loss)

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if trainer.fit_loop._should_accumulate():
            return
        step, every, metrics = trainer.global_step, trainer.log_every_n_steps, {}
        if step == 1 or (every and step % every == 0):  # reading a value waits for the GPU
            loss = outputs.get("loss") if isinstance(outputs, dict) else None
            # Lightning has divided the loss by the number of batches that it accumulates.
            metrics = {} if loss is None else {"loss": loss * trainer.accumulate_grad_batches}
            metrics.update(_metrics(trainer))
        total = trainer.estimated_stepping_batches if step == 1 or metrics else None
        if trainer.is_global_zero:
            report(step=step, total_steps=total if total and 0 < total < math.inf else None, **metrics)

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        self._validating = contextlib.ExitStack()
        self._validating.enter_context(busy())

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if self._validating:
            self._validating.close()
        self._validating, metrics = None, _metrics(trainer)
        if trainer.is_global_zero and not trainer.sanity_checking:
            report(**metrics)

    def on_train_end(self, trainer: Any, module: Any) -> None:
        loop, self._loop = self._loop, None
        if loop:
            loop.finish()

    def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
        loop, self._loop = self._loop, None
        if loop:
            loop.detach()


@functools.cache
def _callback_class(package: str) -> type:
    return type("Resumable", (_Hooks, importlib.import_module(package).Callback), {"__module__": __name__})


def add_to(trainer: Any) -> None:
    """Give the trainer the callback, unless it has it."""
    if not any(isinstance(callback, _Hooks) for callback in trainer.callbacks):
        package = type(trainer.fit_loop).__module__.partition(".loops")[0]
        trainer.callbacks.insert(0, _callback_class(package)())


def __getattr__(name: str) -> type:
    """Give `Resumable`, the callback, for the package of Lightning that the program has imported."""
    if name != "Resumable":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    older = "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules
    return _callback_class(
        "pytorch_lightning" if older or not importlib.util.find_spec("lightning") else "lightning.pytorch"
    )


def _is_served(trainer: Any) -> bool:
    return type(trainer.strategy).__name__ in SERVED and getattr(trainer.strategy, "_start_method", "popen") == "popen"


def _metrics(trainer: Any) -> dict[str, Any]:
    """Return the logged metrics. Every rank must call this, since reading them may reduce them over the ranks."""
    return {name: value for name, value in trainer.callback_metrics.items() if name not in RESERVED}


def _folders(trainer: Any) -> list[str]:
    """Return the local folders of the loggers, with all their versions, and of the checkpoints."""
    logs = [
        os.path.dirname(log) if os.path.basename(log).startswith("version_") else log
        for logger in trainer.loggers
        if isinstance(log := getattr(logger, "log_dir", None), str)
    ]
    checkpoints = [
        str(path) for callback in trainer.checkpoint_callbacks if (path := getattr(callback, "dirpath", None))
    ]
    return [folder for folder in logs + checkpoints if "://" not in folder]


def _restore_own(trainer: Any, original: Callable[..., None], path: str | None = None, *more: Any) -> None:
    """Have Lightning restore the newest of its own checkpoints that an earlier attempt has left."""
    del trainer._checkpoint_connector._restore_modules_and_callbacks
    found = [
        file for folder in _folders(trainer) for file in glob.glob(f"{glob.escape(folder)}/**/*.ckpt", recursive=True)
    ]
    retried = os.environ.get("TRAINYARD_CALL_TRY", os.environ.get("TRAINYARD_ATTEMPT", "1")) != "1"
    original(max(found, key=os.path.getmtime) if found and retried else path, *more)
