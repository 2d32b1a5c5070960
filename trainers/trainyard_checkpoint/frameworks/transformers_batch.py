"""Gives a transformers Trainer the same samples and the same gradient at any size of an elastic job."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from accelerate.data_loader import BatchSamplerShard, SeedableRandomSampler
from torch.utils.data import SequentialSampler

from trainyard_checkpoint.frameworks import dealing

IGNORED_LABEL = -100


class SteadyBatch:
    """In a job that is not elastic, this changes nothing."""

    def __init__(self, trainer: Any, fetched: Callable[[], int]) -> None:
        """`fetched` returns how many batches of the epoch this rank has fetched."""
        self._trainer, self._fetched = trainer, fetched
        self.dealt: dealing.Dealt | None = None
        self._stand_in: object = None
        self._weightless, self._batches_per_rank = False, 0.0

    @property
    def micro_batches(self) -> int:
        """The micro-batches of one step, over all ranks."""
        return int(self._trainer.args.gradient_accumulation_steps * self._trainer.args.world_size)

    def wrappers(self) -> dict[str, Callable[..., Any]]:
        """Return a wrapper for each of the Trainer's methods that must know of stand-ins."""
        if not self._can_weigh:
            return {}
        return {"_get_num_items_in_batch": self._count, "training_step": self._step, "compute_loss": self._loss}

    def take_over(self, loader: Any) -> None:
        """Set the accumulation, and deal the batches if their order does not depend on the number of ranks."""
        args = self._trainer.args
        if not dealing.is_elastic() or args.accelerator_config.split_batches:
            return
        if not (accumulation := dealing.accumulation_for(args.gradient_accumulation_steps, args.world_size)):
            return
        args.gradient_accumulation_steps = accumulation
        batches = getattr(loader, "batch_sampler", None)
        batches = batches.batch_sampler if isinstance(batches, BatchSamplerShard) else batches
        ordered = isinstance(getattr(batches, "sampler", None), (SeedableRandomSampler, SequentialSampler))
        if ordered and self._can_weigh and not args.accelerator_config.dispatch_batches:
            self.dealt = dealing.Dealt(batches, args.process_index, args.world_size)
            vars(loader.base_dataloader)["batch_sampler"] = self.dealt  # a loader refuses to have the attribute set

    @property
    def _can_weigh(self) -> bool:
        return dealing.is_elastic() and hasattr(self._trainer, "_get_num_items_in_batch")

    def _count(self, original: Callable[..., Any], batches: list[Any], *more: Any, **named: Any) -> Any:
        """Count the step's tokens without those of a stand-in."""
        self._stand_in, fetched = None, self._fetched()
        if self.dealt and batches:
            real = self.dealt.real_batches(fetched - len(batches), fetched)
            self._batches_per_rank = real / self._trainer.args.world_size
            if self.dealt.is_stand_in(fetched - 1):
                self._stand_in = last = batches[-1]
                labels = (name for name in ("labels", "shift_labels") if isinstance(last.get(name), torch.Tensor))
                batches = [*batches[:-1], {**last, **{n: torch.full_like(last[n], IGNORED_LABEL) for n in labels}}]
        return original(batches, *more, **named)

    def _step(self, original: Callable[..., Any], model: Any, inputs: Any, *more: Any, **named: Any) -> Any:
        if self.dealt:  # what the Trainer divides a mean loss by, before the ranks' gradients are averaged
            self._trainer.current_gradient_accumulation_steps = self._batches_per_rank
        self._weightless = inputs is self._stand_in
        try:
            return original(model, inputs, *more, **named)
        finally:
            self._weightless = False

    def _loss(self, original: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        result = original(*arguments, **named)
        if not self._weightless:
            return result
        return (result[0] * 0, *result[1:]) if isinstance(result, tuple) else result * 0
