"""Ports that nothing listens on and that no other local job will take."""

import random
import socket

from trainyard.runtimes.pytorch import FIRST_PORT, PORTS

LOOPBACK = "127.0.0.1"


class Ports:
    """The ports that one job has claimed.

    A claim is an abstract Unix socket named after the port. It leaves the port free, and ends with this process.
    """

    def __init__(self) -> None:
        self._claims: dict[str, tuple[int, socket.socket]] = {}
        self._attempt = 0

    def rendezvous(self, attempt: int) -> int:
        """Return the rendezvous port, which is a new one for each later attempt."""
        if attempt > self._attempt:
            self._attempt, earlier = attempt, self._claims.get("rendezvous")
            self._claims["rendezvous"] = _claim()
            if earlier:
                earlier[1].close()
        return self._claims["rendezvous"][0]

    def ray_head(self) -> int:
        if "ray" not in self._claims:
            self._claims["ray"] = _claim()
        return self._claims["ray"][0]

    def close(self) -> None:
        for _, claim in self._claims.values():
            claim.close()


def _claim() -> tuple[int, socket.socket]:
    candidates = range(FIRST_PORT + 1, FIRST_PORT + PORTS)  # the first is torchrun's default
    for port in random.SystemRandom().sample(candidates, len(candidates)):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0trainyard-port-{port}")
            with socket.socket() as probe:
                probe.bind(("", port))  # as torch's store will
        except OSError:
            claim.close()
        else:
            return port, claim
    raise OSError(f"no port from {candidates[0]} to {candidates[-1]} is free")
