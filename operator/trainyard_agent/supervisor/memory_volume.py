"""The pod's volume for snapshots, which outlives the ranks."""

from __future__ import annotations

import os
import shutil

from trainyard_agent.supervisor.orders import Order


class MemoryVolume:
    def __init__(self) -> None:
        volume = os.environ.get("TRAINYARD_MEMORY_VOLUME")
        # Ranks tell by this path which of them share a pod.
        self._folder = volume and os.path.join(volume, os.urandom(8).hex())

    def for_attempt(self, order: Order) -> dict[str, str]:
        """Return the variables that let the attempt's ranks use the volume. If they may not, empty it."""
        if self._folder and order.snapshots_since:
            return {"TRAINYARD_MEMORY": self._folder, "TRAINYARD_MEMORY_SINCE": str(order.snapshots_since)}
        self.empty()
        return {}

    def empty(self) -> None:
        """Give the memory back. A finished pod stays on its node, and so would its volume."""
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
