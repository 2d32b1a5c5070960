"""Measures the CPU time and the memory of the pod's processes, for the job's history."""

from __future__ import annotations

import contextlib
import os

from trainyard_agent import processes

OWN_TIME, RESIDENT_PAGES = slice(11, 15), 21
"""Places in /proc/PID/stat, counted after the name. The times include those of children that have ended."""


def measure() -> dict[str, float]:
    ticks = pages = 0
    for pid in [os.getpid(), *processes.descendants()]:
        with contextlib.suppress(OSError, ValueError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            ticks, pages = ticks + sum(map(int, fields[OWN_TIME])), pages + int(fields[RESIDENT_PAGES])
    return {"cpuSeconds": ticks / os.sysconf("SC_CLK_TCK"), "residentBytes": pages * os.sysconf("SC_PAGE_SIZE")}
