"""How long the page takes to show a long list, a long curve and the end of a long log, against a tenth of each."""

import asyncio
import itertools
import math
import tempfile
import time

from benchmarks import crowd
from benchmarks.figures import judge, show
from tests.e2e.cluster import Cluster
from tests.ui import stores
from tests.ui.browser import chromium, opened, served

JOBS, POINTS, LOG_BYTES = 2000, 1_000_000, 10**9
SCROLL = """async (selector) => {
  const pane = document.querySelector(selector), times = [];
  for (let frame = 0; frame < 240; frame++) {
    pane.scrollTop += selector == "html" ? 40 : -40;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times;
}"""


def time_to_show(browser, path, ready, scrolled, *flags):
    """Return the seconds from a new command's first answer until the view is drawn, and the slow frames' percentage."""
    with served(*flags) as (address, _), opened(browser, address.replace("/?", "/static/icon.svg?")) as page:
        started = time.perf_counter()
        page.goto(address.partition("/?")[0] + path, wait_until="commit")
        page.wait_for_function(ready)
        seconds, frames = time.perf_counter() - started, page.evaluate(SCROLL, scrolled)
    return seconds, 100 * sum(after - before > 25 for before, after in itertools.pairwise(frames)) / len(frames)


def measured(label, runs, *arguments):
    with chromium() as browser:
        seconds, slow = zip(*(time_to_show(browser, *arguments) for _ in range(runs)), strict=True)
    show("  frames of over 25 ms while scrolling", slow, "%")
    return show(label, seconds, "s")


async def lists(cluster, runs):
    async with crowd.Api.open(cluster) as api:

        def create(number):
            body = crowd.job(f"job-{number}")
            return api.send("POST", api.jobs, body | {"spec": body["spec"] | {"suspend": True}})

        times = []
        for made, count in itertools.pairwise((0, JOBS // 10, JOBS)):
            await crowd.each(create, range(made, count))
            while not all(job.get("status") for job in (await api.send("GET", api.jobs))["items"]):
                await asyncio.sleep(5)
            ready = "() => document.querySelectorAll('tbody tr').length == 100"
            times.append(await asyncio.to_thread(measured, f"a list of {count:,} jobs", runs, "/", ready, "html"))
        judge("the list / a tenth", times[1] / times[0], at_most=3)


def run(runs):
    with tempfile.TemporaryDirectory() as store:
        curves, logs = [], []
        for name, share in (("tenth", 10), ("whole", 1)):
            folder, points, lines = stores.write_job(store, name), POINTS // share, LOG_BYTES // share // 200
            losses = (99.0 if step == points // 3 else 2 + math.sin(step) for step in range(points))
            stores.write_stream(folder, "metrics", (stores.report(step, loss=loss) for step, loss in enumerate(losses)))
            stores.write_stream(folder, "log", (stores.log_line(n, f"{n:<173}") for n in range(lines)))
            spike = "() => document.querySelector('.plot[data-drawn]')?.data[0].y.includes(99)"
            end = f"() => document.querySelector('.lines')?.lastChild?.textContent.endsWith('{lines - 1}')"
            page, flags = f"/jobs/team/{name}", ("--store", store)
            curves.append(measured(f"a curve of {points:,} points", runs, page, spike, "html", *flags))
            logs.append(measured(f"the end of a log of {lines // 5000:,} MB", runs, f"{page}/log", end, ".log", *flags))
        judge("the curve / a tenth", curves[1] / curves[0], at_most=3)
        judge("the log / a tenth", logs[1] / logs[0], at_most=3)
    with Cluster.connect() as cluster:
        asyncio.run(lists(cluster, runs))
