"""How much memory a pod can give to things that only make it faster, such as snapshots."""

from __future__ import annotations

import contextlib

CGROUPS = (
    ("/sys/fs/cgroup", "memory.max", ("anon", "shmem", "kernel")),
    ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
)
"""For cgroup v2 and v1: the folder, the file of the limit, and the counters of what the kernel cannot take back."""
SHARE_OF_LIMIT, SHARE_OF_NODE = 0.9, 0.5


def spare_memory() -> int:
    """Return the bytes that keep the container within 90% of its limit, and are at most half of what its node has."""
    spare = _table("/proc/meminfo")["MemAvailable:"] * 1024 * SHARE_OF_NODE
    for folder, limit_file, counters in CGROUPS:
        with contextlib.suppress(OSError, ValueError), open(f"{folder}/{limit_file}") as limit:  # "max" is no limit
            used = _table(f"{folder}/memory.stat")
            spare = min(spare, int(limit.read()) * SHARE_OF_LIMIT - sum(used.get(name, 0) for name in counters))
    return max(0, int(spare))


def _table(path: str) -> dict[str, int]:
    with open(path) as lines:
        return {words[0]: int(words[1]) for words in map(str.split, lines)}
