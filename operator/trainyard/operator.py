"""The operator's process: it starts the watches, the channel, the probes and the election, and ends with any one."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys

import uvloop
from aiohttp import web

from trainyard.channel import certificates
from trainyard.channel.server import Channel
from trainyard.channel.tokens import Tokens, own_issuer
from trainyard.cluster import leadership
from trainyard.cluster.client import RECURSION_LIMIT, Client, retry_forever
from trainyard.cluster.connection import Connection
from trainyard.cluster.lease import REQUEST_SECONDS, Lease
from trainyard.cluster.lists import relist_all
from trainyard.cluster.state import State
from trainyard.cluster.watches import Watches
from trainyard.monitoring import logs, server
from trainyard.settings import Settings

log = logging.getLogger(__name__)


async def run(settings: Settings, pod: str) -> None:
    connection, state = Connection.in_cluster(), State()
    lease = Lease(Client(connection, seconds=REQUEST_SECONDS), settings.namespace, settings.name, pod)
    client, watches = Client(connection), Watches(connection, state, settings)
    runner = web.AppRunner(server.application(state, watches, connection), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, port=settings.health_port).start()

    authority = await retry_forever("get the channel's CA", lambda: certificates.stored_authority(client, settings))
    settings = settings.model_copy(update={"channel_ca": authority.certificate_pem.decode()})
    tokens = Tokens(client, own_issuer())
    await tokens.read_keys()
    # kopf would never watch a CRD that is not served yet.
    await retry_forever("list jobs and pods", lambda: relist_all(client, state, settings))

    async def contend() -> None:
        await watches.established.wait()
        await leadership.contend(lease, Client(connection, lease.is_held), state, settings, pod)

    leader = asyncio.create_task(contend())
    parts = (
        Channel(state, tokens, authority).serve(settings),
        watches.run(),
        watches.resync(client),
        _await_signal(watches),
    )
    ended, _ = await asyncio.wait([leader, *map(asyncio.create_task, parts)], return_when=asyncio.FIRST_COMPLETED)
    errors = [error for task in ended if not task.cancelled() and (error := task.exception())]
    for error in errors:
        log.error("Cannot go on", exc_info=error)
    leader.cancel()
    await asyncio.wait([leader])
    log.info("Stopped")
    os._exit(bool(errors))  # nothing is left to save, and kopf would take 5 s to wind down


async def _await_signal(watches: Watches) -> None:
    """Return on SIGTERM or SIGINT."""
    await watches.started.wait()  # kopf sets its own handlers first, and these must replace them
    received = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, received.set)
    await received.wait()


def main() -> None:
    if not (given := os.environ.get("TRAINYARD_SETTINGS")):
        raise SystemExit("TRAINYARD_SETTINGS is not set: the operator runs in a cluster, installed by its Helm chart")
    settings = Settings.model_validate_json(given)
    logs.configure(settings)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # PID 1 ignores a signal that has no handler
    sys.setrecursionlimit(RECURSION_LIMIT)
    gc.freeze()
    gc.set_threshold(20_000)  # decoding a page of pods makes that many objects, and none of them is garbage yet
    # asyncio's own loop fills 256 KiB for each TLS connection, and each pod has two.
    uvloop.run(run(settings, os.environ.get("POD_NAME") or socket.gethostname()))
