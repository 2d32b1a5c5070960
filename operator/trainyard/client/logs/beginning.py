"""Telling whether a pod's log still has its beginning, which the kubelet does not say.

The agent announces each attempt before the program prints anything. A log that lacks that line has been rotated.
"""

import re
from collections.abc import Iterable

from trainyard.api.job import Job
from trainyard.api.model import epoch
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase
from trainyard.client.records import RANK_PREFIX, TERMINATING, Pod

ANNOUNCEMENT = b"[trainyard] Starting attempt "
PROGRAM_FAILED = re.compile(rb"\[trainyard\] (The program|Rank \d+) ")
PREAMBLE_BYTES = 2**20
"""How far to look for the announcement. pip, Ray and the image's entrypoint print less than this before it."""
DISORDER_SECONDS = 1
"""How far a line of output may be ahead of an earlier line of error output."""


def is_lost(head: Iterable[tuple[float, bytes]], has_run: bool) -> bool:
    """Say whether lines are missing before `head`, the times and lines that the kubelet serves for an agent's pod."""
    size, program_since = 0, None
    for time, data in head:
        if program_since is not None and time > program_since + DISORDER_SECONDS:
            return True
        if data.startswith(ANNOUNCEMENT):
            return False
        if PROGRAM_FAILED.match(data) or (size := size + len(data)) > PREAMBLE_BYTES:
            return True
        if program_since is None and RANK_PREFIX.match(data):
            program_since = time
    return has_run or program_since is not None


def has_run(job: Job, pod: Pod) -> bool:
    """Say whether the status proves that this pod has begun an attempt.

    It does if the pod was there when every rank started or finished, and is not on its way out. A Ray worker may join
    at any time, so nothing is proved of it.
    """
    status = job.status
    if pod.node_rank is None or (job.spec.uses_ray and pod.node_rank) or pod.state == TERMINATING:
        return False
    if job.spec.changes_ranks:  # a pod gets its label before it starts with that rank
        return False
    if status.phase != Phase.SUCCEEDED and status.reason != Reason.TRAINING:
        return False
    since = (epoch(fact.last_transition_time) for fact in status.conditions if fact.type == status.phase)
    return pod.created < next(since, 0)
