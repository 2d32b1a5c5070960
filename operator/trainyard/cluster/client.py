"""Requests to the API server, as plain JSON. Typed clients refuse valid objects and cost ten times as much."""

import asyncio
import json
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
from pydantic_core import from_json, to_json

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.cluster.connection import CONNECT_SECONDS, Connection

TIMEOUT_SECONDS = 15
JSON, MERGE_PATCH = "application/json", "application/strategic-merge-patch+json"
ANY = "*/*"
"""The API server then answers in JSON. It would refuse to give its token keys as application/json."""
THROTTLED_TRIES = 3
MAX_PAUSE = 4
RECURSION_LIMIT = 11_000
"""The API server takes objects 10,000 levels deep. The json module, which kopf uses too, recurses for each level."""
T = TypeVar("T")
log = logging.getLogger(__name__)


class ApiError(Exception):
    """The API server refused a request or, with code 0, did not answer."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


@dataclass(frozen=True, slots=True)
class Resource:
    api_version: str
    plural: str

    @classmethod
    def of(cls, body: Json) -> "Resource":
        return cls(body["apiVersion"], f"{body['kind'].lower()}s".replace("policys", "policies"))

    def path(self, namespace: str | None = None, *rest: str) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ["namespaces", namespace] if namespace else []
        return "/".join(["", root, self.api_version, *scope, self.plural, *rest])


JOBS = Resource(names.API_VERSION, names.PLURAL)
TEMPLATES = Resource(names.API_VERSION, names.TEMPLATE_PLURAL)
PODS = Resource("v1", "pods")
EVENTS = Resource("v1", "events")
RAY_CLUSTERS = Resource("ray.io/v1", "rayclusters")
LEASES = Resource("coordination.k8s.io/v1", "leases")
SECRETS = Resource("v1", "secrets")


class Client:
    def __init__(
        self, connection: Connection, may_write: Callable[[], bool] = lambda: True, seconds: float = TIMEOUT_SECONDS
    ) -> None:
        """`may_write` is asked before each write, since a process that was paused wakes its tasks in any order."""
        self._connection, self._may_write = connection, may_write
        self._timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS)
        self._session, self._timeouts = connection.session(), connection.timeouts
        self._closing: set[asyncio.Task[None]] = set()

    async def request(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        return decode(await self.request_bytes(method, path, body, ANY, query))

    async def request_bytes(
        self, method: str, path: str, body: Json | None, accept: str, query: dict[str, str]
    ) -> bytes:
        """Return the answer's body in the media type `accept`. A throttled request is sent again after a pause."""
        for _ in range(THROTTLED_TRIES):
            response, data = await self._send(method, path, body, accept, query)
            if response.status != 429:
                break
            asked = response.headers.get("Retry-After", "")
            await asyncio.sleep(min(int(asked) if asked.isdecimal() else 1, MAX_PAUSE) + random.random() / 4)
        if response.status >= 300:
            raise ApiError(response.status, _error_message(data))
        return data

    async def _send(
        self, method: str, path: str, body: Json | None, accept: str, query: dict[str, str]
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        if method != "GET" and not self._may_write():
            raise ApiError(0, "this replica does not hold the Lease")
        if self._timeouts != self._connection.timeouts:
            self._replace_session()
        session, url = self._session, self._connection.server + path
        headers = {"Accept": accept, "Content-Type": MERGE_PATCH if method == "PATCH" else JSON}
        data = None if body is None else to_json(body)
        try:
            response = await session.request(
                method, url, params=query, data=data, headers=headers, timeout=self._timeout
            )
            return response, await response.read()
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, TimeoutError) and session is self._session:
                self._connection.timeouts += 1
            raise ApiError(0, f"{method} {path}: {type(error).__name__}: {error}") from error

    def _replace_session(self) -> None:
        """Start afresh after any client's timeout. Idle connections are probably dead too, and would each time out."""

        async def close_later(session: aiohttp.ClientSession) -> None:
            try:
                await asyncio.sleep(TIMEOUT_SECONDS)
            finally:
                await session.close()

        task = asyncio.create_task(close_later(self._session))
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        self._session, self._timeouts = self._connection.session(), self._connection.timeouts

    async def create(self, body: Json) -> Json:
        path = Resource.of(body).path(body.get("metadata", {}).get("namespace"))
        return await self.request("POST", path, body, fieldValidation="Strict")

    async def serves(self, resource: Resource, namespace: str) -> bool:
        """Say whether an optional CRD is installed, and the operator may use it."""
        try:
            await self.request("GET", resource.path(namespace), limit="1")
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            return False
        return True

    async def pages(self, path: str, size: Callable[[], int], **query: str) -> AsyncIterator[Json]:
        """Yield the pages of one consistent list. `size` is asked before each."""
        while True:
            page = await self.request("GET", path, None, limit=str(size()), **query)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token


def decode(data: bytes) -> Json:
    try:
        answer: Json = from_json(data)  # twice as fast as json, which counts for a list
    except ValueError:  # from_json stops at 200 levels, and one job's podTemplate must not spoil the list of all
        answer = json.loads(data)
    return answer


def _error_message(data: bytes) -> str:
    try:
        status: Any = json.loads(data)
        return str(status["message"])
    except (ValueError, LookupError, TypeError):
        return data.decode(errors="replace")[:512]


async def retry_forever(what: str, act: Callable[[], Awaitable[T]]) -> T:
    """Call `act` until it raises no ApiError, with a growing pause. `what` names the action in the log."""
    pause = 0.1
    while True:
        try:
            return await act()
        except ApiError as error:
            log.warning("Cannot %s, and will try again: %s", what, error)
        await asyncio.sleep(pause)
        pause = min(2 * pause, MAX_PAUSE)
