"""Data loaders that have a state, such as torchdata's StatefulDataLoader."""

from __future__ import annotations

from typing import Any

import torch

from trainyard_checkpoint.state.adapters import Adapter


class LoaderAdapter(Adapter):
    """Adapts a loader without starting it early, or letting its restart move torch's random generator."""

    depends_on_size = True

    def preview(self) -> Any:
        """Return no state. Asking the loader would start its workers before the program has set the epoch."""
        return {}

    def write(self, state: Any) -> None:
        """Load the state. The next iterator draws a seed that an unbroken run drew earlier, so that draw is undone."""
        loader = self.part
        loader.load_state_dict(state)

        def resumed_iterator() -> Any:
            del loader._get_iterator
            with torch.random.fork_rng(devices=[]):
                return loader._get_iterator()

        loader._get_iterator = resumed_iterator
