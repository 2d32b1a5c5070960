"""Probes other members' pods, so that the operator can tell a dead node from an agent that is merely silent."""

from __future__ import annotations

import os
import socket
import threading
import time
from collections.abc import Callable

PORT = 29499
"""Nothing listens here. The refusal of a connection is the answer, and it comes from the pod's kernel."""
PERIOD_SECONDS = 0.5
MIN_MISSES = 4
"""A prober that was itself short of CPU has waited long, but has not asked often."""


class Probes:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake, self._seconds = wake, float(os.environ.get("TRAINYARD_PROBE_SECONDS") or 0)
        self._verdicts: dict[str, list[bool | None]] = {}
        """For each peer's address, a cell with whether it answers. A peer that has never answered has None, since a
        network policy may drop the probes."""

    def follow(self, peers: str) -> None:
        """Probe the addresses in this text from now on, and no others."""
        known = self._verdicts
        self._verdicts = {address: known.get(address) or [None] for address in peers.split() if self._seconds}
        for address in self._verdicts.keys() - known.keys():
            threading.Thread(target=self._probe, args=(address, self._verdicts[address]), daemon=True).start()

    def addresses(self, answering: bool) -> list[str]:
        return [address for address, [verdict] in self._verdicts.items() if verdict is answering]

    def _probe(self, address: str, cell: list[bool | None]) -> None:
        answered_at, misses = 0.0, 0
        while self._verdicts.get(address) is cell:
            began = time.monotonic()
            if _answers(address):
                answered_at, misses, cell[0] = began, 0, True
            elif (misses := misses + 1) >= MIN_MISSES and cell[0] and time.monotonic() >= answered_at + self._seconds:
                cell[0] = False
                self._wake()
            time.sleep(max(0, began + PERIOD_SECONDS - time.monotonic()))


def _answers(address: str) -> bool:
    try:
        socket.create_connection((address, PORT), timeout=PERIOD_SECONDS).close()
    except OSError as error:
        return isinstance(error, (ConnectionRefusedError, ConnectionResetError))
    return True
