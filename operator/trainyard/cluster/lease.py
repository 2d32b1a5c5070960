"""The election of the leading replica through a Lease.

The Kubernetes client's own elector never releases its Lease, and one hung call can outlast the Lease.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime

from trainyard.api.model import Json
from trainyard.cluster.client import LEASES, ApiError, Client, retry_forever

DURATION_SECONDS = 12
"""A standby takes over once it has seen the Lease unchanged for this long. No two machines' clocks are compared."""
ACTING_SECONDS = 9
"""The holder acts for this long after it sent its last successful renewal."""
RENEW_SECONDS = 2
POLL_SECONDS = 0.3
REQUEST_SECONDS = 4
OUTAGE_FAILURES = 3
"""This many failed requests in a row mean an outage of the API server."""
AFTERMATH_SECONDS = 60
"""A term that begins within this long of an outage is taken to follow the outage."""
log = logging.getLogger(__name__)


class Lease:
    def __init__(self, client: Client, namespace: str, name: str, pod: str) -> None:
        """The holder is named after `pod`, so a restarted container takes over from its predecessor at once."""
        self._client, self._namespace, self._name, self._pod = client, namespace, name, pod
        self._path = LEASES.path(namespace, name)
        self._seen: tuple[Json, float] = {}, 0.0
        self._until = self._outage_at = float("-inf")

    @property
    def follows_outage(self) -> bool:
        return time.monotonic() < self._outage_at + AFTERMATH_SECONDS

    def is_held(self) -> bool:
        return time.monotonic() < self._until

    async def acquire(self) -> None:
        failures = 0
        while True:
            try:
                if await self._claim():
                    return
                failures = 0
            except ApiError as error:
                failures += 1
                if failures >= OUTAGE_FAILURES:  # afterwards the holder gets the first chance: agents know where it is
                    self._seen, self._outage_at = ({}, 0.0), time.monotonic()
                if failures % 30 == 1:
                    log.warning("Cannot read or take the Lease: %s", error)
            await asyncio.sleep(min(POLL_SECONDS * (1 + failures), RENEW_SECONDS))

    async def keep(self, cut_off: Callable[[], None] = lambda: None) -> None:
        """Renew the Lease until it is lost. Call `cut_off` after each renewal that gets no answer."""
        pause: float = RENEW_SECONDS
        with contextlib.suppress(TimeoutError):
            while self.is_held():
                async with asyncio.timeout(self._until - time.monotonic()):
                    await asyncio.sleep(pause)
                    try:
                        if not await self._claim():
                            break
                        pause = RENEW_SECONDS
                    except ApiError as error:
                        log.warning("Cannot renew the Lease: %s", error)
                        pause = POLL_SECONDS
                        if error.code == 0:
                            cut_off()
        self._until = float("-inf")

    async def release(self) -> None:
        self._until = float("-inf")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(REQUEST_SECONDS):
                await retry_forever("release the Lease", self._give_up)  # a cancelled renewal may still land

    async def _give_up(self) -> None:
        lease = await self._read()
        if lease.get("spec", {}).get("holderIdentity") == self._pod:
            lease["spec"]["holderIdentity"] = ""
            await self._client.request("PUT", self._path, lease)

    async def _claim(self) -> bool:
        """Take or renew the Lease. Return False if another replica holds it."""
        lease = await self._read()
        spec, now = lease.get("spec", {}), time.monotonic()
        if spec != self._seen[0]:
            self._seen = spec, now
        holder = spec.get("holderIdentity")
        if holder and holder != self._pod and now < self._seen[1] + spec.get("leaseDurationSeconds", 0):
            return False
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = {"holderIdentity": self._pod, "leaseDurationSeconds": DURATION_SECONDS, "renewTime": stamp}
        if holder != self._pod:
            claim |= {"acquireTime": stamp, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        lease["spec"] = spec | claim
        stored = "resourceVersion" in lease["metadata"]
        await (self._client.request("PUT", self._path, lease) if stored else self._client.create(lease))
        self._until = now + ACTING_SECONDS
        return True

    async def _read(self) -> Json:
        try:
            return await self._client.request("GET", self._path)
        except ApiError as error:
            if error.code != 404:
                raise
        metadata = {"namespace": self._namespace, "name": self._name}
        return {"apiVersion": LEASES.api_version, "kind": "Lease", "metadata": metadata}
