"""The interface through which a part's state is read and written, and the adapters of dicts and generators."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import torch

from trainyard_checkpoint.state import shards


class Adapter:
    """Adapts any object with state_dict and load_state_dict. A `key` is a tensor's path within the part."""

    kind = "present"
    """The part's entry in the outline, which a checkpoint must match."""
    replicated = False
    """Whether all ranks are taken to agree on every value that they have in common."""
    depends_on_size = False
    """Whether the state means something else at another world size, even if all ranks have the same."""

    def __init__(self, part: Any) -> None:
        self.part = part

    @property
    def suits_any_size(self) -> bool:
        """Whether rank 0's state is right for all ranks at another world size, though the ranks' states differ."""
        return getattr(self.part, "suits_any_size", False) is True

    def read(self) -> Any:
        """Return the state, with live tensors."""
        return self.part.state_dict()

    def preview(self) -> Any:
        """Return the state as it is before a restore, which shows its shapes and its sharding."""
        return self.read()

    def write(self, state: Any) -> None:
        """Load a saved state into the part."""
        self.part.load_state_dict(state)

    def is_replicated(self, key: str) -> bool:
        """Whether this unsharded tensor is stored once without comparing the ranks' copies."""
        return self.replicated

    def is_buffer(self, key: str) -> bool:
        """Whether this is a buffer, which at another world size every rank takes from rank 0 with no warning."""
        return False

    def is_copied_in(self, key: str) -> bool:
        """Whether `write` copies this tensor into a live one, and keeps no reference to it."""
        return False

    def is_outlined(self, tensor: torch.Tensor) -> bool:
        """Whether a checkpoint must have this tensor, in this shape, to match."""
        return shards.is_sharded(tensor)

    def current_key(self, key: str) -> str:
        """Return today's key for a saved one. Format 1 kept the names of wrappers in a model's keys."""
        return key

    def needed(self, keys: Iterable[str]) -> Iterable[str]:
        """Return those of the saved keys whose tensors this rank must read."""
        return keys

    def layouts(self, keys: Iterable[str]) -> Mapping[str, torch.Tensor]:
        """Return, for saved tensors that the part has not made yet, the parameters whose sharding they follow."""
        return {}


class DictAdapter(Adapter):
    """Adapts a dict, which is updated in place."""

    def read(self) -> Any:
        return self.part

    def write(self, state: Any) -> None:
        self.part.update(_with_live_generators(dict(state), self.part))


class GeneratorAdapter(Adapter):
    """Adapts a torch.Generator."""

    def read(self) -> Any:
        return self.part

    def write(self, state: Any) -> None:
        self.part.set_state(state.get_state())


def _with_live_generators(saved: Any, live: Any) -> Any:
    """Return the saved value with the program's own generators in it, each set to its saved state.

    The generators are not replaced, because other objects, such as a sampler, may refer to them.
    """
    if isinstance(saved, torch.Generator) and isinstance(live, torch.Generator):
        return live.set_state(saved.get_state())
    if isinstance(saved, dict) and isinstance(live, Mapping):
        saved.update({key: _with_live_generators(item, live[key]) for key, item in saved.items() if key in live})
    elif isinstance(saved, (list, tuple)) and isinstance(live, (list, tuple)) and len(saved) == len(live):
        return type(saved)(map(_with_live_generators, saved, live))
    return saved
