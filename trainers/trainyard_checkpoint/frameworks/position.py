"""A data loader's place in its epoch, and how to bring a new iterator there with the same random numbers."""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader

from trainyard_agent import busy
from trainyard_checkpoint import errors
from trainyard_checkpoint.warning import warn

REPLAY_SECONDS = 30
"""For how long the workers load the batches that were done already. The rest are passed over unloaded."""
LOOKAHEAD = 2
"""Wrappers fetch this far ahead, so the last batches before the place are always loaded."""
INNER = ("base_dataloader", "batch_sampler", "sampler")

RandomState = dict[str, Any]


def random_state(loaders: Iterable[object]) -> RandomState:
    """Return the state of the global generators on the CPU, and of the loaders' own."""
    state = {"python": random.getstate(), "torch": torch.get_rng_state()}
    if "numpy.random" in sys.modules:
        state["numpy"] = sys.modules["numpy.random"].get_state()
    return {**state, "own": [generator.get_state() for generator in _generators(loaders)]}


def set_random_state(state: RandomState, loaders: Iterable[object]) -> None:
    random.setstate(state["python"])
    torch.set_rng_state(state["torch"])
    if "numpy" in state and "numpy.random" in sys.modules:
        sys.modules["numpy.random"].set_state(state["numpy"])
    for generator, saved in zip(_generators(loaders), state["own"]):
        generator.set_state(saved)


class Position:
    """Follows one rank's loaders through an epoch. It is a part of the state.

    A loader draws random numbers when its iterator is made, at its first batch and, if it has no workers, at every
    batch. So the generators are noted at those moments, and a replay sets them again.
    """

    def __init__(self, loaders: Callable[[], list[Any]]) -> None:
        self._loaders = loaders
        self.batches = 0
        self._noted: dict[str, RandomState] = {}
        self._saved: dict[str, Any] | None = None
        self.suits_any_size = False

    def begin_epoch(self, before_iterator: RandomState | None = None) -> None:
        self.batches, self._noted = 0, {"iterator": before_iterator or random_state(self._loaders())}

    def note_fetch(self) -> None:
        """Call this just before each batch is fetched."""
        self._noted["last"] = random_state(self._loaders())
        self._noted.setdefault("first", self._noted["last"])
        self.batches += 1

    def state_dict(self) -> dict[str, Any]:
        return self._saved or {"batches": self.batches, "noted": self._noted, "now": random_state(self._loaders())}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._saved = state

    @property
    def saved_batches(self) -> int | None:
        """How many batches of its epoch the loaded checkpoint had fetched. None once it has been acted on."""
        return self._saved["batches"] if self._saved else None

    def rescale(self, ranks_before: int, ranks: int) -> None:
        """Bring the loaded place to another number of ranks, among which the same batches are dealt."""
        if self._saved:
            self._saved = {**self._saved, "batches": -(-self._saved["batches"] * ranks_before // ranks)}

    def forget(self) -> None:
        """Go on from the start of an epoch, with the random numbers of the checkpoint."""
        if self._saved:
            set_random_state(self._saved["now"], self._loaders())
        self._saved = None

    def replay(self, make_iterator: Callable[[], Iterator[Any]], first_epoch: bool) -> Iterator[Any]:
        """Return a new iterator that stands at the place of the loaded checkpoint."""
        assert self._saved
        loaders, count, noted = self._loaders(), self._saved["batches"], self._saved["noted"]
        plain = [getattr(loader, "base_dataloader", loader) for loader in loaders]
        if any(getattr(loader, "persistent_workers", False) for loader in plain):
            warn(errors.INEXACT, "persistent workers start anew, so random transforms differ from an unbroken run's")
            if not first_epoch:  # only a loader's first iterator draws the workers' seed
                next(make_iterator(), None)
        with busy(), _Skipping(plain) as skipping:
            set_random_state(noted["iterator"], loaders)
            iterator, began, done = make_iterator(), time.monotonic(), 0
            while done < count:
                if done in (0, count - 1):
                    set_random_state(noted["last" if done else "first"], loaders)
                next(iterator, None)
                done += 1
                if not skipping.has_workers or time.monotonic() > began + REPLAY_SECONDS:
                    done += skipping.skip_to(count - LOOKAHEAD)
        self.batches, self._noted = count, noted
        self.forget()
        return iterator


class _Skipping:
    """Stands in for a lone loader's batch sampler during a replay, so that batches can be passed over unloaded."""

    def __init__(self, loaders: list[Any]) -> None:
        lone = len(loaders) == 1 and isinstance(loaders[0], DataLoader)
        self._loader = (
            loaders[0] if lone and not isinstance(loaders[0].dataset, torch.utils.data.IterableDataset) else None
        )
        self._sampler: Any = getattr(self._loader, "batch_sampler", None)
        self.has_workers = bool(getattr(self._loader, "num_workers", 0))
        self._indices: Iterator[Any] | None = None
        self._drawn = 0

    def __enter__(self) -> _Skipping:
        if self._sampler is not None:
            vars(self._loader)["batch_sampler"] = self  # a loader refuses to have the attribute set
        return self

    def __exit__(self, *_: object) -> None:
        if self._sampler is not None:
            vars(self._loader)["batch_sampler"] = self._sampler

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sampler, name)

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        self._indices, self._drawn = iter(self._sampler), 0
        for batch in self._indices:
            self._drawn += 1
            yield batch

    def skip_to(self, place: int) -> int:
        """Draw the indices up to this place without loading them, and return how many batches that were."""
        count = max(0, place - self._drawn) if self._indices else 0
        for _ in zip(range(count), self._indices or ()):
            self._drawn += 1
        if count and self.has_workers:
            slow = f"loading this epoch's finished batches again took over {REPLAY_SECONDS} s, so the rest were skipped"
            warn(
                errors.INEXACT, f"{slow}. The samples are an unbroken run's, but the workers' random transforms differ"
            )
        return count


def _generators(holders: Iterable[object]) -> list[torch.Generator]:
    found: dict[int, torch.Generator] = {}
    pending, seen = list(holders), set()
    for holder in pending:
        if holder is not None and id(holder) not in seen:
            seen.add(id(holder))
            fields = getattr(holder, "__dict__", {})
            if isinstance(generator := fields.get("generator"), torch.Generator):
                found[id(generator)] = generator
            pending += [fields.get("_sampler")] if isinstance(holder, _Skipping) else map(fields.get, INNER)
    return list(found.values())
