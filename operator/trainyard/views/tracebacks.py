"""Completing a failure's traceback from the log."""

from collections.abc import Iterable

from trainyard.api.failure import Failure
from trainyard.api.text import plain
from trainyard.client import LogLine
from trainyard.client.records import RANK_PREFIX

MAX_TRACEBACK = 100
TRACEBACK = "Traceback (most recent call last):"


def whole_traceback(failure: Failure, log: Iterable[LogLine]) -> str:
    """Return the log's last traceback that ends as the failure's message does, or that message if there is none.

    The status holds only the end of a traceback.
    """
    own = (RANK_PREFIX.sub(b"", line.data, count=1) for line in log if line.pod == failure.pod)
    lines = [plain(data.decode(errors="replace")).rstrip() for data in own]
    kept = failure.message.rstrip().splitlines()
    if not kept or TRACEBACK in failure.message:
        return failure.message
    end = max((index for index, line in enumerate(lines) if line.endswith(kept[-1].rstrip())), default=-1)
    start = max((index for index, line in enumerate(lines[: end + 1]) if TRACEBACK in line), default=None)
    if start is None or end - start < len(kept):
        return failure.message
    block = lines[start : end + 1]
    half = MAX_TRACEBACK // 2
    return "\n".join(block if len(block) <= MAX_TRACEBACK else [*block[:half], "...", *block[-half:]])
