"""A replica stands by until it gets the Lease, and leads for as long as it holds the Lease."""

import asyncio
import logging

from trainyard.api import names
from trainyard.cluster import lists
from trainyard.cluster.client import PODS, Client, retry_forever
from trainyard.cluster.lease import Lease
from trainyard.cluster.state import State
from trainyard.cluster.worker import Workers
from trainyard.settings import Settings

RELEASE_LABEL = "app.kubernetes.io/instance"
log = logging.getLogger(__name__)


async def contend(lease: Lease, client: Client, state: State, settings: Settings, pod: str) -> None:
    """Lead whenever the Lease can be had. Cancelling the task releases the Lease."""
    try:
        while True:
            await lease.acquire()
            async with asyncio.TaskGroup() as tasks:
                term = tasks.create_task(_lead(client, state, settings, pod, lease.follows_outage))
                # A leader that is cut off from the API server may be cut off from agents too.
                await lease.keep(state.reset_silence)
                term.cancel()
            log.warning("The Lease is lost: standing by")
    finally:
        await lease.release()


async def _lead(client: Client, state: State, settings: Settings, pod: str, after_outage: bool) -> None:
    # A standby's watches may lag behind what the last leader did, and a pod that is missing looks deleted.
    await asyncio.gather(
        retry_forever("list jobs and pods", lambda: lists.relist_all(client, state, settings)),
        retry_forever("label the leader's pod", lambda: _take_label(client, settings.namespace, pod)),
    )
    log.info("Leading. Jobs: %d", len(state.job_states))
    with state.term(after_outage):
        await Workers(client, state, settings).run()


async def _take_label(client: Client, namespace: str, pod: str) -> None:
    """Move the leader's label, which the channel's Service selects, to this pod.

    Readiness would not do: a replica on a dead node stays Ready, and agents would go on trying that replica.
    """
    own = await client.request(
        "PATCH", PODS.path(namespace, pod), {"metadata": {"labels": {names.LEADER_LABEL: "true"}}}
    )
    selector = f"{names.LEADER_LABEL},{RELEASE_LABEL}={own['metadata']['labels'].get(RELEASE_LABEL, '')}"
    for other in (await client.request("GET", PODS.path(namespace), labelSelector=selector))["items"]:
        if (name := other["metadata"]["name"]) != pod:
            await client.request(
                "PATCH", PODS.path(namespace, name), {"metadata": {"labels": {names.LEADER_LABEL: None}}}
            )
