"""The HTTP server for the kubelet's probes and for Prometheus."""

import asyncio
import functools
import time

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from trainyard.cluster import metrics
from trainyard.cluster.client import JOBS, PODS
from trainyard.cluster.connection import Connection
from trainyard.cluster.state import State
from trainyard.cluster.watches import Watches
from trainyard.monitoring.job_metrics import JobMetrics

UNREADY_SECONDS = 30
DEAD_SECONDS = 60


def application(state: State, watches: Watches, connection: Connection) -> web.Application:
    metrics.LEADER.set_function(lambda: state.leading)
    metrics.QUEUE_DEPTH.set_function(lambda: len(state.queue))
    for plural in (JOBS.plural, PODS.plural):
        metrics.WATCH_AGE.labels(plural).set_function(functools.partial(watches.age, plural))

    def verdict(healthy: bool) -> web.Response:
        text = f"the stalest watch was renewed {watches.age():.0f} s ago\n"
        return web.Response(status=200 if healthy else 503, text=text)

    async def ready(_: web.Request) -> web.Response:
        return verdict(watches.established.is_set() and watches.age() < UNREADY_SECONDS)

    async def alive(_: web.Request) -> web.Response:
        """Fail if a watch is dead though the API server answers.

        A restart would not help during an outage, and the kubelet's back-off would outlast the outage.
        """
        return verdict(min(watches.age(), time.monotonic() - connection.troubled_at) < DEAD_SECONDS)

    async def scrape(_: web.Request) -> web.Response:
        jobs = [(job, state.pods_of(job).values()) for job in state.jobs.all()] if state.leading else []
        of_jobs = await asyncio.to_thread(generate_latest, JobMetrics(jobs, time.time()))
        return web.Response(body=generate_latest() + of_jobs, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    served = web.Application()
    served.add_routes([web.get("/readyz", ready), web.get("/healthz", alive), web.get("/metrics", scrape)])
    return served
