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
PARENT, OWN_TIME, RESIDENT_PAGES = 1, slice(11, 15), 21
"""Places in /proc/PID/stat, counted after the name. The times include those of children that have ended."""


class Use(NamedTuple):
    """What a process and its descendants have used."""

    cpu_seconds: float
    resident_bytes: int


def _uses() -> dict[int, Use]:
    """Return the use of the agent and of each of its descendants, by process id."""
    seconds, pages, parents = {}, {}, {}
    for pid in [os.getpid(), *processes.descendants()]:
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            seconds[pid], pages[pid] = sum(map(int, fields[OWN_TIME])), int(fields[RESIDENT_PAGES])
        except (OSError, IndexError):
            continue
        parents[pid] = int(fields[PARENT])
    for pid, parent in reversed(parents.items()):
        if parent in parents:
            seconds[parent], pages[parent] = seconds[parent] + seconds[pid], pages[parent] + pages[pid]
    tick, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    return {pid: Use(seconds[pid] / tick, pages[pid] * page) for pid in parents}


class Usage:
    """Nothing here runs in the main thread."""

    def __init__(self, attempt: Callable[[], Attempt | None], runs_ranks: bool) -> None:
        self._attempt, self._runs_ranks = attempt, runs_ranks

    def record_to(self, record: Callable[[Message], None]) -> None:
        def repeat() -> None:
            while True:
                record(self.measure(RECORD_SECONDS))

        threading.Thread(target=repeat, daemon=True).start()

    def look(self, *_: object) -> Message:
        return self.measure(LOOK_SECONDS)

    def measure(self, seconds: float) -> Message:
        """Watch the pod for a while, and return a record of the history."""
        before, began = _uses(), time.monotonic()
        time.sleep(seconds)
        after, passed = _uses(), time.monotonic() - began
        ranks = []
        for index, (rank, pid) in enumerate(self._processes(after)):
            spent = after[pid].cpu_seconds - (before[pid].cpu_seconds if pid in before else 0)
            use = {"rank": rank, "cores": round(max(0, spent) / passed, 2), "residentBytes": after[pid].resident_bytes}
            ranks.append({**use, **self._waiting(rank), **_gpu(index)})
        whole = after[os.getpid()]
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
