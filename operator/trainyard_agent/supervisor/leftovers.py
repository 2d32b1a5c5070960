"""Removes what the dead processes of an attempt held, so that the next attempt starts as it would in a new pod."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import shutil
import time

from trainyard_agent import processes
from trainyard_agent.in_rank import build_locks

SHARED_MEMORY = "/dev/shm"
OWN_MEMORY_VARIABLE = "TRAINYARD_OWN_SHARED_MEMORY"
"""The operator sets it where no other container or program uses the pod's shared memory."""
IPC_RMID = 0


class Leftovers:
    """Shared memory and locks that appear after this object is made. Older ones, as an init container's, stay."""

    def __init__(self, status_folder: str) -> None:
        self._status_folder, self._since = status_folder, time.time() - 1  # a file's time may lag the clock
        self._before = _shared_files(), _detached_segments()

    def remove(self) -> None:
        """Remove the leftovers that no process uses. Call this once the attempt's processes are gone."""
        files = (_shared_files() - self._before[0]) | self._locks()
        in_use = processes.files_in_use() if files else set()
        for path in files:
            if path not in in_use and not any(other.startswith(path + "/") for other in in_use):
                _delete(path)
        for segment in _detached_segments() - self._before[1]:
            import ctypes

            ctypes.CDLL(None).shmctl(segment, IPC_RMID, None)

    def _locks(self) -> set[str]:
        """Return the build locks that the ranks recorded, and new ones in torch's folder, which covers Ray's workers.

        torch's folder is left alone if it is on a volume, where another job may hold a lock unseen.
        """
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        root = os.path.realpath(os.environ.get("TORCH_EXTENSIONS_DIR") or os.path.join(cache, "torch_extensions"))
        volumes = set(json.loads(os.environ.get("TRAINYARD_LASTING_PATHS", "[]"))) - {"/"}  # a local job has only "/"
        locks = build_locks.recorded(self._status_folder)
        if not any(f"{root}/".startswith(volume.rstrip("/") + "/") for volume in volumes):
            for path in (path for depth in ("*", "*/*") for path in glob.glob(f"{glob.escape(root)}/{depth}/lock")):
                with contextlib.suppress(OSError):
                    locks.update([path] if os.path.getmtime(path) >= self._since else [])
        return locks


def _shared_files() -> set[str]:
    with contextlib.suppress(OSError):
        if OWN_MEMORY_VARIABLE in os.environ:
            return {os.path.join(SHARED_MEMORY, name) for name in os.listdir(SHARED_MEMORY)}
    return set()


def _detached_segments() -> set[int]:
    """Return the System V segments that no process has attached."""
    with contextlib.suppress(OSError):
        if OWN_MEMORY_VARIABLE in os.environ:
            with open("/proc/sysvipc/shm") as table:
                names, *rows = map(str.split, table)
            return {int(row[names.index("shmid")]) for row in rows if row[names.index("nattch")] == "0"}
    return set()


def _delete(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        os.unlink(path)
