"""kopf's watches of jobs and pods, which feed the cache, and the measure of their health."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable
from typing import Any

import kopf
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.cluster import kopf_settings
from trainyard.cluster.cache import Cache, T
from trainyard.cluster.client import JOBS, PODS, Client, retry_forever
from trainyard.cluster.connection import Connection, resource_of
from trainyard.cluster.lists import relist_all, store
from trainyard.cluster.state import State
from trainyard.controller.pods.state import PodState
from trainyard.settings import Settings

RESYNC_SECONDS, RETRY_SECONDS = 600, 60


class Watches:
    def __init__(self, connection: Connection, state: State, settings: Settings) -> None:
        self._connection, self._state, self._settings = connection, state, settings
        self._created_at = time.monotonic()
        self._renewed_at: dict[str, float | None] = {
            resource.path(scope): None for resource in (JOBS, PODS) for scope in settings.scopes
        }
        self._forbidden: set[str] = set()
        self._kopf = kopf_settings.for_watching()
        self._broken, self.started, self.established = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def _counted(self) -> dict[str, float | None]:
        """Return the watches that count for health, each with the time of its last renewal.

        Forbidden ones do not count, since deleting one watched namespace also deletes the operator's Role there.
        """
        return {path: at for path, at in self._renewed_at.items() if path not in self._forbidden} or self._renewed_at

    def age(self, plural: str | None = None) -> float:
        """Return the seconds since the API server accepted the stalest watch, of one resource or of any."""
        times = (at or self._created_at for path, at in self._counted().items() if plural in (None, resource_of(path)))
        return time.monotonic() - min(times, default=self._created_at)

    async def resync(self, client: Client) -> None:
        """List everything now and then, and after a broken watch: kopf never reports what was deleted meanwhile."""
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._broken.wait(), RETRY_SECONDS if self._state.unlisted else RESYNC_SECONDS)
            self._broken.clear()
            await retry_forever("list jobs and pods", lambda: relist_all(client, self._state, self._settings))

    async def run(self) -> None:
        """Run kopf with `on.event` handlers alone, the one kind for which kopf writes nothing."""
        registry, state = kopf.OperatorRegistry(), self._state

        def follow(cache: Cache[T], parse: Callable[[Json], T]) -> Any:
            async def handler(event: Json, **_: Any) -> None:
                store(cache, parse, event["object"])  # a deleted pod's last state may be the first to say how it ended
                if event["type"] == "DELETED":
                    cache.remove(event["object"]["metadata"]["uid"])

            return handler

        async def login(**_: Any) -> kopf.AiohttpSession:
            session = self._connection.session(self._observe, reuse=False)
            return kopf.AiohttpSession(server=self._connection.server, aiohttp_session=session)

        kopf.on.login(registry=registry)(login)
        kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)(follow(state.jobs, Job.parse))
        kopf.on.event("v1", "pods", registry=registry)(follow(state.pods, PodState.parse))
        identity: Any = socket.gethostname()  # kopf's own choice needs an entry in /etc/passwd
        self._kopf.watching.chunk_size = state.pods.page_size()
        await kopf.operator(
            registry=registry,
            settings=self._kopf,
            identity=identity,
            standalone=True,
            clusterwide=not self._settings.watch_namespaces,
            namespaces=self._settings.watch_namespaces,
            ready_flag=self.started,
        )

    async def _observe(self, request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
        """Learn the state of the watches from kopf's requests, since kopf does not report it."""
        response, path = await handler(request), request.url.path
        if path not in self._renewed_at:
            return response
        if response.status == 403 and len(self._settings.scopes) > 1:
            self._forbidden.add(path)
        elif response.ok and "watch" in request.url.query:
            self._renewed_at[path] = time.monotonic()
            self._kopf.watching.chunk_size = self._state.pods.page_size()  # for the list after this watch breaks
            if path in self._forbidden:
                self._forbidden.remove(path)
                self._broken.set()
        elif response.ok and self._renewed_at[path] and "continue" not in request.url.query:  # as after a 410
            self._broken.set()
        if None not in self._counted().values():
            self.established.set()
        return response
