"""Measures each rank's CPU, memory, GPU and waiting, for the job's history and for trainyard top."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from trainyard_agent import processes
from trainyard_agent.in_rank import status_file
from trainyard_agent.messages import Message
from trainyard_agent.progress import waiting
from trainyard_agent.supervisor.attempt import Attempt

RECORD_SECONDS, LOOK_SECONDS = 10, 1


class Use(NamedTuple):
    """What a process and its descendants have used."""

    cpu_seconds: float
    resident_bytes: int


class Sample(NamedTuple):
    taken_at: float
    uses: dict[int, Use]
    """The use of the agent and of each of its descendants, by process id, parents first."""


def take_sample() -> Sample:
    own = processes.stat(os.getpid())
    assert own
    stats = {os.getpid(): own, **processes.descendant_stats()}
    ticks = {pid: stat.cpu_ticks for pid, stat in stats.items()}
    pages = {pid: stat.resident_pages for pid, stat in stats.items()}
    for pid, stat in reversed(stats.items()):
        if stat.parent in stats:
            ticks[stat.parent] += ticks[pid]
            pages[stat.parent] += pages[pid]
    per_second, page_bytes = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    return Sample(time.monotonic(), {pid: Use(ticks[pid] / per_second, pages[pid] * page_bytes) for pid in stats})


class Usage:
    """Compares two samples of the pod's processes. Its methods sleep, so the main thread calls only `record_to`."""

    def __init__(self, attempt: Callable[[], Attempt | None], runs_ranks: bool) -> None:
        self._attempt, self._runs_ranks = attempt, runs_ranks

    def record_to(self, record: Callable[[Message], None]) -> None:
        """Start a thread that passes a record to the history every RECORD_SECONDS."""

        def repeat() -> None:
            after = take_sample()
            while True:
                time.sleep(RECORD_SECONDS)
                before, after = after, take_sample()
                record(self._between(before, after))

        threading.Thread(target=repeat, daemon=True).start()

    def look(self, *_: object) -> Message:
        """Answer trainyard top with a record of the next LOOK_SECONDS."""
        before = take_sample()
        time.sleep(LOOK_SECONDS)
        return self._between(before, take_sample())

    def _between(self, before: Sample, after: Sample) -> Message:
        ranks = []
        for index, (rank, pid) in enumerate(self._processes(after.uses)):
            now, earlier = after.uses[pid], before.uses.get(pid, Use(0, 0))
            cores = max(0, now.cpu_seconds - earlier.cpu_seconds) / (after.taken_at - before.taken_at)
            use = {"rank": rank, "cores": round(cores, 2), "residentBytes": now.resident_bytes}
            ranks.append({**use, **self._waiting(rank), **_gpu(index)})
        whole = after.uses[os.getpid()]
        usage = {"cpuSeconds": whole.cpu_seconds, "residentBytes": whole.resident_bytes}
        return {"time": time.time(), "usage": usage, "ranks": ranks}

    def _processes(self, alive: dict[int, Use]) -> list[tuple[int | None, int]]:
        """Return each rank with its first process. Where no rank is known, as on Ray, None stands for the whole pod."""
        statuses = dict(attempt.progress.statuses) if (attempt := self._attempt()) and self._runs_ranks else {}
        first = {statuses[pid]["rank"]: pid for pid in reversed(alive) if pid in statuses and pid != os.getpid()}
        first.pop(status_file.NO_RANK, None)
        return [*sorted(first.items())] or [(None, os.getpid())]

    def _waiting(self, rank: int | None) -> dict[str, Any]:
        known = (attempt := self._attempt()) and attempt.waiting.for_report
        letters = next((entry["waiting"] for entry in known["ranks"] if entry["rank"] == rank), "") if known else ""
        return {} if (share := waiting.percent(letters[-RECORD_SECONDS:])) is None else {"waitingPercent": share}


def _gpu(index: int) -> dict[str, int]:
    if "TRAINYARD_CHECK_GPUS" not in os.environ:  # the pod has none
        return {}
    from trainyard_agent.supervisor import gpu_use

    return gpu_use.of_device(index)
