"""What history and artifacts cost: CPU time, a job's start, a large upload, many files and a long log."""

import os
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from benchmarks import groups
from benchmarks.figures import judge, show
from tests.e2e.cluster import Cluster
from tests.keeping.jobs import PRELUDE
from tests.local.jobs import run as run_locally
from tests.local.jobs import script
from tests.storage.minio_server import KEY_ID, SECRET_KEY, isolate, running_minio
from trainyard.client import KeptJob

STEADY_SECONDS = 40
STEADY = f"""
put("out/a", "a")
for step in range({STEADY_SECONDS + 10} * 10):
    print("mark" if step in (100, {STEADY_SECONDS + 10} * 10 - 1) else f"step {{step}}"), report(step=step, loss=0.5)
    time.sleep(0.1)
"""
LARGE = 'os.mkdir("out"), os.link("{file}", "out/large"), print("mark")'
FILES = """
for number in range({count}):
    put(f"out/{{number % 100}}/{{number}}", os.urandom(10_000))
print("mark")
"""
LOG = """
print("mark")
began = time.monotonic()
for step in range({megabytes}):
    time.sleep(max(0, began + step / 20 - time.monotonic()))  # the stated limit of 20 MB a second
    sys.stdout.write("".join(f"{{step:9}} {{os.urandom(494).hex()}}\\n" for _ in range(1000)))
    report(step=step, loss=0.5)
"""


def run(runs):
    with (
        tempfile.TemporaryDirectory() as folder,
        running_minio(Path(folder)) as minio,
        pytest.MonkeyPatch.context() as patch,
    ):
        minio.s3.create_bucket(Bucket="jobs")
        isolate(patch)
        keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
        for name, value in (keys | {"AWS_ENDPOINT_URL": minio.endpoint}).items():
            patch.setenv(name, value)
        steady_cost()
        large_upload(minio, Path(folder, "large"), min(runs, 3))
        growth()
    start(runs)


class Measured:
    """A local job, with the time and the CPU seconds of its agent, uploader and rank at each line "mark"."""

    def __init__(self, program, **spec):
        self.marks, self.peak, before = [], 0, os.times()
        self.status = run_locally(
            script(PRELUDE + program, **spec), on_line=self._note, on_status=self._note_status
        ).status
        assert self.status.phase == "Succeeded", self.status
        self.cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])  # of all its processes, which have ended by now

    def _note(self, line):
        if line.endswith(b"] mark\n"):
            self.marks.append((time.monotonic(), self._cpu_seconds()))

    def _cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._processes())

    def _note_status(self, status):
        self.ended_at = time.monotonic()
        for process in self._processes("trainyard_uploader"):
            peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
            self.peak = max(self.peak, int(peak[0]) / 1000 if peak else 0)

    def _processes(self, word="trainyard_"):
        found = psutil.Process().children(recursive=True)
        return [process for process in found if process.status() != "zombie" and word in " ".join(process.cmdline())]

    @property
    def seconds(self):
        return self.ended_at - self.marks[0][0]


KEPT = {"store": "s3://jobs", "artifacts": {"paths": ["out"]}}


def steady_cost():
    def share(**spec):
        (began, before), (ended, after) = Measured(STEADY, **spec).marks
        return 100 * (after - before) / (ended - began)

    added = show("10 lines and steps a second, kept", [share(**KEPT)], "% core") - show("not kept", [share()], "% core")
    judge("added, % of one core", added, at_most=1)


def large_upload(minio, file, runs):
    with file.open("wb") as large:
        large.writelines(os.urandom(10**6) for _ in range(1000))
    ours, plain, peaks = [], [], []
    for _ in range(runs):
        began = time.monotonic()
        minio.s3.upload_file(str(file), "jobs", "plain")
        plain.append(1000 / (time.monotonic() - began))
        job = Measured(LARGE.format(file=file), **KEPT)
        ours.append(1000 / job.seconds), peaks.append(job.peak)
    judge(
        "Trainyard / boto3",
        show("an artifact of 1 GB", ours, "MB/s") / show("upload_file", plain, "MB/s"),
        at_least=0.8,
    )
    show("the uploader's peak memory", peaks, "MB")


def growth():
    few, many = (Measured(FILES.format(count=count), **KEPT) for count in (1000, 10_000))
    compare("1,000 and 10,000 files", few, many, "seconds")
    empty, short, long = (Measured(LOG.format(megabytes=size), store="s3://jobs") for size in (0, 100, 1000))
    short.cpu_seconds, long.cpu_seconds = (job.cpu_seconds - empty.cpu_seconds for job in (short, long))
    compare("100 MB and 1 GB of log", short, long, "cpu_seconds")  # the program sets the pace
    kept = KeptJob.find(long.status.store, "job")
    reads = {
        "logs --tail 10": lambda: list(kept.logs(tail=10)),
        "metrics": kept.metrics,
        "logs": lambda: sum(1 for _ in kept.logs()),
    }
    for name, read in reads.items():
        began = time.monotonic()
        result = read()
        show(f"{name}, of that 1 GB", [time.monotonic() - began], "s")
    judge("lines that were kept, of 1,000,000", result, at_least=1_000_000)


def compare(label, small, large, clock):
    judge(
        f"{label}: ratio of the times",
        show("the larger", [getattr(large, clock)], "s") / show("the smaller", [getattr(small, clock)], "s"),
        at_most=12,
    )
    judge(
        "ratio of the uploader's memory",
        show("the larger", [large.peak], "MB") / show("the smaller", [small.peak], "MB"),
        at_most=10,
    )


def start(runs):
    times = {"none": [], "s3://jobs": []}
    with Cluster.connect() as cluster:
        for _ in range(runs):
            for store, found in times.items():
                more = {"artifacts": KEPT["artifacts"]} if store != "none" else {}
                with cluster.namespace() as namespace:
                    applied = time.time()
                    job = groups.apply_job(cluster, namespace, store=store, **more)
                    found.append(groups.first_step_after(job, applied)[0] - applied)
    ratio = show("to the first step, kept", times["s3://jobs"], "s") / show("not kept", times["none"], "s")
    judge("kept / not kept", ratio, at_most=1.2)
