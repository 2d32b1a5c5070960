"""The operator with up to 2,000 jobs of 4 pods, against the real API server. The pods stay unscheduled."""

import asyncio
import contextlib
import itertools
import time
from collections import defaultdict

import uvloop

from benchmarks import crowd
from benchmarks.crowd import Agent, Api
from benchmarks.figures import judge, show
from tests.e2e import faults, outages
from tests.e2e.cluster import Cluster

JOBS, MOST_JOBS = 200, 2000
WINDOW_SECONDS = 20


def run(runs):
    with Cluster.connect() as cluster:
        uvloop.run(creation(cluster, min(runs, 3)))
        uvloop.run(growth(cluster, runs))
        with faults.operator_away(cluster):  # for a fresh heap
            pass
        uvloop.run(reporting(cluster))


def jobs(first, last):
    return [crowd.job(f"job-{number}") for number in range(first, last)]


async def creation(cluster, runs):
    ours, bare = [], []
    for _ in range(runs):
        outages.settled(cluster)
        async with Api.open(cluster) as api:
            ours.append(await api.submit(jobs(0, JOBS)))
            children = defaultdict(list)
            for plural in ("services", "pods"):
                for child in (await api.send("GET", f"{api.core}/{plural}"))["items"]:
                    children[child["metadata"]["labels"]["trainyard.dev/job"]].append((plural, child))
        with faults.operator_away(cluster):
            async with Api.open(cluster) as api:
                bare.append(await api.seconds_until_pods(4 * JOBS, create_bare(api, children)))
    ratio = show(f"{JOBS} jobs get their pods", ours, "s") / show("a bare client, same objects", bare, "s")
    judge("Trainyard / bare", ratio, at_most=1.5)


async def create_bare(api, children):
    async def create(job):
        owner = (await api.send("POST", api.jobs, job))["metadata"]
        for plural, child in children[owner["name"]]:
            metadata = {key: child["metadata"].get(key) for key in ("name", "labels", "annotations")}
            metadata["ownerReferences"] = [child["metadata"]["ownerReferences"][0] | {"uid": owner["uid"]}]
            await api.send("POST", f"{api.core}/{plural}", {"metadata": metadata, "spec": child["spec"]})

    await crowd.each(create, jobs(0, JOBS))


def writes(cluster, leader):
    """Return how many writes the leader has sent so far, apart from those of the Lease."""
    series, others = cluster.metrics(leader), ("leases", "GET", "WATCH")
    requests = (name for name in series if name.startswith("trainyard_api_requests"))
    return sum(series[name] for name in requests if not any(word in name for word in others))


async def megabytes(cluster, leader):
    while (series := await asyncio.to_thread(cluster.metrics, leader))["trainyard_queue_depth"]:
        await asyncio.sleep(1)
    return series["process_resident_memory_bytes"] / 1e6


async def reporting(cluster):
    leader = outages.settled(cluster)
    async with Api.open(cluster) as api:
        await api.submit(jobs(0, JOBS))
        async with Agent.crowd(api, leader["status"]["podIP"]):
            while any(job["status"]["phase"] != "Running" for job in (await api.send("GET", api.jobs))["items"]):
                await asyncio.sleep(1)
            await write_budget(api)
            judge(f"memory at {JOBS} jobs with agents, MB", await megabytes(cluster, leader), at_most=150)


async def growth(cluster, runs):
    leader = outages.settled(cluster)
    async with Api.open(cluster) as api:
        await api.submit(jobs(0, JOBS))
        memory = {JOBS: await megabytes(cluster, leader)}
        before = writes(cluster, leader)
        await asyncio.sleep(WINDOW_SECONDS)
        judge(f"writes in {WINDOW_SECONDS} idle s, the Lease aside", writes(cluster, leader) - before, at_most=0)
        for count in (MOST_JOBS // 2, MOST_JOBS):
            await api.submit(jobs(max(memory), count))
            memory[count] = await megabytes(cluster, leader)
        for count, size in memory.items():
            show(f"memory at {count:,} jobs", [size], "MB")
        waits = [await api.submit(jobs(number, number + 1)) for number in range(MOST_JOBS, MOST_JOBS + runs)]
        judge("in seconds", show(f"a new job among {MOST_JOBS:,} gets its pods", waits, "s"), at_most=1)


async def write_budget(api):
    written = defaultdict(list)
    with contextlib.suppress(TimeoutError):
        async with api.changes(api.jobs) as changes, asyncio.timeout(WINDOW_SECONDS + 10):
            async for _, name in changes:
                written[name].append(time.monotonic())
    rate = (sum(map(len, written.values())) - 1) / (WINDOW_SECONDS + 10)  # one may fall on each end
    judge(f"writes a second, {JOBS} jobs reporting", rate, at_most=20)
    gaps = [later - earlier for times in written.values() for earlier, later in itertools.pairwise(times)]
    judge("least seconds between one job's writes", min(gaps), at_least=5)
    judge("jobs whose progress was written", len(written), at_least=JOBS)
