"""Samples where a rank's time goes: into waiting for its peers, or into which line of the program.

All ranks of a synchronous job have the same step time. The slow one is the one that never waits.
A thread looks at the main thread from time to time, so nothing stands in the way of a step or shows in a traceback.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import json
import os
import random
import re
import sys
import threading
import time
from types import FrameType
from typing import Any

from trainyard_agent.in_rank import status_file

SUFFIX = ".time"
SAMPLES_PER_SECOND = 30
WRITE_SECONDS = 5
KEPT_SECONDS = 70
LINES, LINE_SECONDS = 4, 30
COLLECTIVE = re.compile(r"/torch/(distributed|autograd|nn/parallel)/|/trainyard_checkpoint/ranks\.py")
"""A thread that sleeps in these files waits for its peers. DDP does so at the end of backward."""
LIBRARY = re.compile(r"-packages/|/trainyard_(agent|checkpoint)/|^<|/lib/python3\.\d+/")
NCCL_TIMING = "TORCH_NCCL_ENABLE_TIMING"

_sampled: set[int] = set()


def start(group: Any, backend: str) -> None:
    """Begin to sample this process, which has joined a process group, unless it is alone there."""
    if group.size() < 2 or os.getpid() in _sampled or status_file.FOLDER_VARIABLE not in os.environ:
        return
    _sampled.add(os.getpid())
    on_gpu = "nccl" in backend or (backend == "undefined" and sys.modules["torch"].cuda.is_available())
    threading.Thread(target=Sampler(group.rank(), on_gpu).run, name="trainyard-sampler", daemon=True).start()


@functools.lru_cache(maxsize=4096)
def _traits(file: str) -> tuple[bool, bool]:
    """Return whether a file holds collectives, and whether it is the program's own."""
    return bool(COLLECTIVE.search(file)), not LIBRARY.search(file)


def _frames() -> dict[int, FrameType]:
    """Return each thread's frame. Before Python 3.11.9, a garbage collection in that call can deadlock the process."""
    if not ((3, 11) <= sys.version_info < (3, 11, 9) and gc.isenabled()):
        return sys._current_frames()
    gc.disable()
    try:
        return sys._current_frames()
    finally:
        gc.enable()


def _own_line(innermost: FrameType) -> tuple[str, int, str]:
    """Return the innermost line of the program's own code, or else the innermost of all."""
    frame: FrameType | None = innermost
    while frame and not _traits(frame.f_code.co_filename)[1]:
        frame = frame.f_back
    frame = frame or innermost
    return frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name


def nccl_waiting(trace: dict[str, Any], until: int) -> dict[int, float]:
    """Return the share of each second that the GPU spent in collectives, from torch's flight recorder.

    A collective's kernel runs until the last rank has come. The recorder keeps only the latest ones, so its first
    second is incomplete.
    """
    timed = [entry for entry in trace.get("entries", ()) if "duration_ms" in entry]
    shares = dict.fromkeys(range(timed[0]["time_created_ns"] // 10**9 + 1, until), 0.0) if timed else {}
    for entry in timed:
        start = entry["time_created_ns"] / 1e9
        end = start + entry["duration_ms"] / 1000
        for second in shares.keys() & range(int(start), int(end) + 1):
            shares[second] += min(end, second + 1) - max(start, second)
    return shares


class Sampler:
    def __init__(self, rank: int, on_gpu: bool) -> None:
        """Call this in the thread that trains."""
        self._rank, self._on_gpu, self._thread = rank, on_gpu, threading.get_ident()
        self._stat = os.open(f"/proc/self/task/{threading.get_native_id()}/stat", os.O_RDONLY)
        path = os.path.join(os.environ[status_file.FOLDER_VARIABLE], f"{os.getpid()}{SUFFIX}")
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        self._seconds: dict[int, collections.Counter[Any]] = {}
        """For each second since 1970, the samples by their line. None stands for waiting."""
        self._on_gpu_waiting: dict[int, float] = {}

    def run(self) -> None:
        chance, written_at = random.Random(), time.time()  # the program's own generator must not move
        with contextlib.suppress(Exception):  # a rank is never to fail for being looked at
            while True:
                time.sleep(chance.uniform(0.5, 1.5) / SAMPLES_PER_SECOND)  # a fixed period could match the step's
                self._sample(now := time.time())
                if now > written_at + WRITE_SECONDS:
                    written_at = now
                    self._write(int(now))

    def _sample(self, now: float) -> None:
        frame = _frames()[self._thread]
        waits = _traits(frame.f_code.co_filename)[0] and os.pread(self._stat, 64, 0).rpartition(b") ")[2][:1] == b"S"
        if int(now) not in self._seconds:
            self._seconds[int(now)] = collections.Counter()
        self._seconds[int(now)][None if waits and not self._on_gpu else _own_line(frame)] += 1

    def _write(self, until: int) -> None:
        self._seconds = {at: samples for at, samples in self._seconds.items() if at >= until - KEPT_SECONDS}
        recent: collections.Counter[Any] = collections.Counter()
        for at in self._seconds.keys() & range(until - LINE_SECONDS, until):
            recent.update(self._seconds[at])
        total = sum(recent.values())
        del recent[None]
        lines = {
            f"{os.path.basename(file)}:{number} in {function}": count / total
            for (file, number, function), count in recent.most_common(LINES)
        }
        shares = self._waiting(until)
        waiting = [shares.get(at) for at in range(until - KEPT_SECONDS, until)]
        status_file.write(self._file, {"rank": self._rank, "until": until, "waiting": waiting, "lines": lines})

    def _waiting(self, until: int) -> dict[int, float]:
        """Return the share of each second that the rank waited. Under NCCL the CPU cannot tell, since it runs ahead."""
        if not self._on_gpu:
            return {at: samples[None] / sum(samples.values()) for at, samples in self._seconds.items()}
        if os.environ.get(NCCL_TIMING) == "1":
            trace = json.loads(sys.modules["torch._C._distributed_c10d"]._dump_nccl_trace_json())
            known = {**self._on_gpu_waiting, **nccl_waiting(trace, until)}
            self._on_gpu_waiting = {at: share for at, share in known.items() if at >= until - KEPT_SECONDS}
        return self._on_gpu_waiting
