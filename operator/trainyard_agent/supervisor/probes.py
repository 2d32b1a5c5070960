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
"""A peer counts as lost only after this many misses. A prober that is short of CPU waits long, but asks seldom."""


class _Peer:
    answers: bool | None = None
    """None until the peer has answered once, since a network policy may drop all probes."""


class Probes:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake, self._seconds = wake, float(os.environ.get("TRAINYARD_PROBE_SECONDS") or 0)
        self._peers: dict[str, _Peer] = {}
        """The peers by address. Each has a thread, which ends once its peer is no longer here."""

    def follow(self, peers: str) -> None:
        """Probe the addresses in this text from now on, and no others."""
        known = self._peers
        self._peers = {address: known.get(address) or _Peer() for address in peers.split() if self._seconds}
        for address in self._peers.keys() - known.keys():
            threading.Thread(target=self._probe, args=(address, self._peers[address]), daemon=True).start()

    def addresses(self, answering: bool) -> list[str]:
        return [address for address, peer in self._peers.items() if peer.answers is answering]

    def _probe(self, address: str, peer: _Peer) -> None:
        answered_at, misses = 0.0, 0
        while self._peers.get(address) is peer:
            began = time.monotonic()
            if _answers(address):
                answered_at, misses, peer.answers = began, 0, True
            else:
                misses += 1
            if peer.answers and misses >= MIN_MISSES and time.monotonic() >= answered_at + self._seconds:
                peer.answers = False
                self._wake()
            time.sleep(max(0, began + PERIOD_SECONDS - time.monotonic()))


def _answers(address: str) -> bool:
    try:
        socket.create_connection((address, PORT), timeout=PERIOD_SECONDS).close()
    except OSError as error:
        return isinstance(error, (ConnectionRefusedError, ConnectionResetError))
    return True
