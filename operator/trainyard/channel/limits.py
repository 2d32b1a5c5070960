"""The limits on what one pod, or a caller without a token, may cost the channel."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from aiohttp import web

REQUESTS_PER_SECOND, BURST = 25, 200
CONNECTIONS_PER_POD = 8  # the agent needs two
IDLE_SECONDS = 30
"""How long a pod's connection may go without a new request. A request for an order is held for less."""
ANONYMOUS_SECONDS = 10
"""How long a new connection has for its handshake, and again for its first request with a valid token."""
ANONYMOUS_PER_ADDRESS = 512  # all pods of a node may share its address


@dataclass(slots=True)
class _Allowance:
    at: float
    requests: float = BURST
    connections: list[web.RequestHandler] = field(default_factory=list)


class Limits:
    def __init__(self) -> None:
        self._pods: dict[str, _Allowance] = {}
        self._deadlines: dict[web.RequestHandler, tuple[float, bool]] = {}
        """For each connection, when to close it and whether a valid token has come over it."""

    def admit(self, connection: web.RequestHandler, pod_uid: str, now: float) -> bool:
        """Count a request, and return False if the pod is over its rate.

        If the pod has too many connections, close its oldest, which may be a dead one.
        """
        allowance = self._pods.setdefault(pod_uid, _Allowance(now))
        self._deadlines[connection] = now + IDLE_SECONDS, True
        if connection not in allowance.connections:
            allowance.connections = [known for known in allowance.connections if known.connected] + [connection]
            if len(allowance.connections) > CONNECTIONS_PER_POD:
                allowance.connections.pop(0).force_close()
        allowance.requests = min(BURST, allowance.requests + (now - allowance.at) * REQUESTS_PER_SECOND)
        allowance.at = now
        if allowance.requests < 1:
            return False
        allowance.requests -= 1
        return True

    def sweep(self, connections: list[web.RequestHandler], now: float) -> None:
        """Close the connections that are past their deadline, and the oldest anonymous ones of a crowded address."""
        new = now + ANONYMOUS_SECONDS, False
        self._deadlines = {connection: self._deadlines.get(connection, new) for connection in connections}
        self._pods = {uid: allowance for uid, allowance in self._pods.items() if now < allowance.at + IDLE_SECONDS}
        anonymous: Counter[str] = Counter()
        for connection, (deadline, known) in reversed(self._deadlines.items()):
            address = None if known else connection.peername and connection.peername[0]
            if address:
                anonymous[address] += 1
            if now >= deadline or (address and anonymous[address] > ANONYMOUS_PER_ADDRESS):
                connection.force_close()

    async def enforce(self, server: web.Server) -> None:
        while True:
            self.sweep(server.connections, time.monotonic())
            await asyncio.sleep(1)
