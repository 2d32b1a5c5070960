"""Gives a Lightning Trainer the same samples and the same gradient at any size of an elastic job."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data import BatchSampler, DistributedSampler

from trainyard_checkpoint.frameworks import dealing

IN_BATCHES = ("limit_train_batches", "val_check_interval")
"""Settings that count one rank's batches if they are whole numbers."""


class SteadyBatch:
    """In a job that is not elastic, this changes nothing."""

    def __init__(self, trainer: Any, module: Any) -> None:
        self._trainer, self.own_accumulation = trainer, trainer.accumulate_grad_batches
        self.dealt: dealing.Dealt | None = None
        scheduled = any(type(callback).__name__ == "GradientAccumulationScheduler" for callback in trainer.callbacks)
        if not dealing.is_elastic() or scheduled or not module.automatic_optimization:
            return
        if not (accumulation := dealing.accumulation_for(self.own_accumulation, trainer.world_size)):
            return
        trainer.accumulate_grad_batches = accumulation
        for name in IN_BATCHES:
            if isinstance(batches := getattr(trainer, name), int) and batches:
                setattr(trainer, name, max(1, batches * accumulation // self.own_accumulation))
        trainer.strategy.process_dataloader = functools.partial(self._deal, trainer.strategy.process_dataloader)

    @property
    def micro_batches(self) -> int:
        """The micro-batches of one step, over all ranks."""
        return int(self._trainer.accumulate_grad_batches * self._trainer.world_size)

    def weigh(self, loss: torch.Tensor) -> None:
        """Give a stand-in no gradient. Call this before each backward pass."""
        if self.dealt and self.dealt.is_stand_in(self._trainer.fit_loop.epoch_loop.batch_idx):
            loss.register_hook(torch.zeros_like)  # type: ignore[no-untyped-call]

    def _deal(self, original: Callable[[Any], Any], loader: Any) -> Any:
        """Have a training loader's sampler give all rows, and deal its batches to the ranks."""
        loader, trainer = original(loader), self._trainer
        batches: Any = getattr(loader, "batch_sampler", None)
        if trainer.training and type(batches) is BatchSampler and isinstance(batches.sampler, DistributedSampler):
            rows = len(batches.sampler.dataset)  # type: ignore[arg-type]
            vars(batches.sampler).update(num_replicas=1, rank=0, num_samples=rows, total_size=rows)
            self.dealt = dealing.Dealt(batches, trainer.global_rank, trainer.world_size)
            vars(loader)["batch_sampler"] = self.dealt  # a loader refuses to have the attribute set
        return loader
