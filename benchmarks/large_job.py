"""One job of 1,000 nodes with simulated agents on the real channel: how soon after a failure all have new orders."""

import asyncio
import time

import uvloop

from benchmarks import crowd
from benchmarks.crowd import Agent, Api
from benchmarks.figures import judge, show
from tests.e2e import outages
from tests.e2e.cluster import Cluster

NODES = 1000
FAILURE = {"kind": "Error", "reason": "Exception", "summary": "raised an exception", "rank": 0}


def run(runs):
    with Cluster.connect() as cluster:
        uvloop.run(restarts(cluster, runs))


async def restarts(cluster, runs):
    leader, job = outages.settled(cluster), crowd.job("large", NODES)
    job["spec"]["restart"] = {"maxFailures": runs}
    stopped, started = [], []
    async with Api.open(cluster) as api:
        show("its pods are created", [await api.submit([job])], "s")
        async with Agent.crowd(api, leader["status"]["podIP"]) as agents:
            for attempt in range(1, runs + 1):
                while (await api.send("GET", f"{api.jobs}/large"))["status"]["phase"] != "Running":
                    await asyncio.sleep(1)
                failed_at = time.monotonic()
                agents[attempt].tell(state="idle", failure=FAILURE)
                async with asyncio.timeout(60):
                    while not all(("run", attempt + 1) in agent.ordered_at for agent in agents):
                        await asyncio.sleep(0.1)
                stopped.append(max(agent.ordered_at.get(("stop", attempt), 0) for agent in agents) - failed_at)
                started.append(max(agent.ordered_at["run", attempt + 1] for agent in agents) - failed_at)
    show("all are ordered to stop", stopped, "s")
    judge("in seconds", show("all are ordered to start again", started, "s"), at_most=1)
