"""The file in which a training process keeps its status for the agent: its step, metrics, checkpoint and errors.

Each process overwrites one small file in a memory-backed folder, which the agent polls. Unlike a pipe or a socket, a
file cannot fill up, so a writer never waits and the last status of a process that died is still there.

The variable's name and the files' suffix, `.note`, are shared with other releases of this package.
"""

from __future__ import annotations

import json
import os
import signal
import zlib
from typing import Any

FOLDER_VARIABLE = "TRAINYARD_NOTES"
STACKS_SIGNAL = signal.SIGRTMIN + 9 if hasattr(signal, "SIGRTMIN") else getattr(signal, "SIGURG", 0)
"""Makes a process write its stacks beside its status file. It has no name, so programs are unlikely to use it."""
NO_RANK = 10**9
"""The rank in a status that the agent inferred, as from the log. What a real rank reports takes precedence."""
MAX_BYTES = 256 * 1024  # holds the largest status, in which JSON may spend 12 bytes on a character


def write(descriptor: int, status: dict[str, Any]) -> None:
    body = json.dumps(status).encode()
    os.pwrite(descriptor, b"%08x %s\n" % (zlib.crc32(body), body), 0)


def read(path: str) -> dict[str, Any] | None:
    """Return the status in a file, or None if it is empty or was caught half written."""
    try:
        with open(path, "rb") as file:
            checksum, _, body = file.readline(MAX_BYTES).rstrip(b"\n").partition(b" ")
        status = json.loads(body) if int(checksum, 16) == zlib.crc32(body) else None
    except (OSError, ValueError, RecursionError):
        return None
    return status if isinstance(status, dict) else None
