"""The operator's HTTPS server for agents. A token names the calling pod, and the pod's owner is the job."""

import asyncio
import contextlib
import functools
import ssl
import time
from collections.abc import AsyncIterator
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from trainyard.channel import certificates, endpoints
from trainyard.channel.endpoints import Caller, Refused
from trainyard.channel.limits import ANONYMOUS_SECONDS, REQUESTS_PER_SECOND, Limits
from trainyard.channel.tokens import BadToken, Tokens
from trainyard.cluster.client import ApiError
from trainyard.cluster.metrics import CHANNEL_REQUESTS
from trainyard.cluster.state import State
from trainyard.controller.orders import succession
from trainyard.settings import Settings

_counter_for = functools.cache(CHANNEL_REQUESTS.labels)


class Channel:
    def __init__(self, state: State, tokens: Tokens, authority: certificates.Identity) -> None:
        self._state, self._tokens, self._authority, self._limits = state, tokens, authority, Limits()
        self._key = authority.key_pem

    async def serve(self, settings: Settings) -> None:
        """Answer agents on every interface until the task is cancelled."""
        async with self.listening(settings):
            await asyncio.Future()

    @contextlib.asynccontextmanager
    async def listening(self, settings: Settings, host: str | None = None) -> AsyncIterator[int]:
        """Answer agents within the block, and yield the port."""
        application = web.Application(client_max_size=endpoints.MAX_BODY_BYTES, middlewares=[_respond_and_count])
        application.router.add_post(endpoints.REPORT_PATH, self._report)
        application.router.add_get(endpoints.ORDER_PATH, self._order)
        runner = web.AppRunner(application, access_log=None, handler_cancellation=True, auto_decompress=False)
        await runner.setup()
        assert runner.server
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificates.renew(tls, self._authority, settings)
        listener = await asyncio.get_running_loop().create_server(
            runner.server, host, settings.channel_port, ssl=tls, backlog=4096, ssl_handshake_timeout=ANONYMOUS_SECONDS
        )
        async with listener, asyncio.TaskGroup() as tasks:
            chores = [tasks.create_task(c) for c in (self._limits.enforce(runner.server), self._renew(tls, settings))]
            yield listener.sockets[0].getsockname()[1]
            for chore in chores:
                chore.cancel()

    async def _renew(self, tls: ssl.SSLContext, settings: Settings) -> None:
        while True:
            await asyncio.sleep(settings.certificate_seconds / 3)
            certificates.renew(tls, self._authority, settings)

    async def _report(self, request: web.Request) -> web.Response:
        uid = await self._authenticate(request)
        body = await request.read()
        answer = endpoints.post_report(self._caller(uid, request), body)
        self._state.note_report()
        return web.Response(body=answer, content_type="application/json")

    async def _order(self, request: web.Request) -> web.Response:
        uid = await self._authenticate(request)
        caller = self._caller(uid, request)
        if caller.mailbox.is_current(caller.name, request.query.get("known")):
            changed = asyncio.Event()
            with caller.mailbox.subscribed(caller.name, changed.set), contextlib.suppress(TimeoutError):
                async with asyncio.timeout(endpoints.HOLD_SECONDS):
                    await changed.wait()
            caller = self._caller(uid, request)
        return web.Response(body=endpoints.get_order(caller, self._key), content_type="application/json")

    async def _authenticate(self, request: web.Request) -> str:
        """Return the UID of the calling pod, and count the request against that pod's limits."""
        self._check_leading()
        try:
            uid = await self._tokens.pod_uid(endpoints.bearer_token(request.headers.get("Authorization")))
        except BadToken as error:
            raise Refused(HTTPStatus.UNAUTHORIZED, str(error)) from error
        except ApiError as error:
            self._state.note_unchecked_token()
            raise _unavailable(f"cannot check the token: {error}") from error
        if not self._limits.admit(request.protocol, uid, time.monotonic()):
            raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"a pod may send {REQUESTS_PER_SECOND} requests a second")
        return uid

    def _caller(self, uid: str, request: web.Request) -> Caller:
        """Find the member with this pod UID. A 403 makes an agent end its ranks, so every doubt is a 503."""
        self._check_leading()
        state = self._state
        pod = state.pods.get(uid)
        job = state.jobs.get(pod.job_uid if pod else request.headers.get("Trainyard-Job", ""))
        if state.unlisted and (not job or job.namespace in state.unlisted):
            raise _unavailable("the operator may not look into one of its namespaces")
        if job and job.later_version:
            raise _unavailable("a later release of the operator wrote this job's status")
        if pod and job and pod.namespace == job.namespace:
            mailbox = state.job_states[job.uid].mailbox
            if pod.name in mailbox.orders:
                return Caller(pod.name, uid, job.uid, mailbox)
        raise Refused(HTTPStatus.FORBIDDEN, endpoints.NO_MEMBER, {"Trainyard-Successor": succession(job)})

    def _check_leading(self) -> None:
        if not self._state.leading:
            raise _unavailable("this replica stands by")


def _unavailable(text: str) -> Refused:
    return Refused(HTTPStatus.SERVICE_UNAVAILABLE, text)


@web.middleware
async def _respond_and_count(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turn a refusal into a response that closes the connection, and count every response by its status."""
    try:
        response = await handler(request)
    except Refused as refused:
        response = web.Response(status=refused.code.value, text=refused.text, headers=refused.headers)
    except web.HTTPException as error:  # aiohttp's own: an unknown path, or too long a body
        response = web.Response(status=error.status, text=error.text)
    if response.status != HTTPStatus.OK:
        response.force_close()
    _counter_for(response.status).inc()
    return response
