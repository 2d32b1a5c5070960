"""Records the locks that torch takes to build extensions, so that the agent can remove those of a killed rank.

Such a lock is a file, and the next build waits for as long as the file exists.
"""

from __future__ import annotations

import contextlib
import glob
import os
from types import ModuleType
from typing import Any

from trainyard_agent.in_rank import status_file

MODULE = "torch.utils.file_baton"


def record(module: ModuleType) -> None:
    """Keep a link to each lock in the attempt's folder for as long as this process holds the lock."""
    baton = module.FileBaton
    acquire, release = baton.try_acquire, baton.release

    def try_acquire(self: Any) -> Any:
        if acquired := acquire(self):
            with contextlib.suppress(OSError, KeyError):
                os.symlink(os.path.realpath(self.lock_file_path), _link(self))
        return acquired

    def forget_and_release(self: Any) -> None:
        with contextlib.suppress(OSError, KeyError):
            os.unlink(_link(self))
        release(self)

    baton.try_acquire, baton.release = try_acquire, forget_and_release


def _link(baton: object) -> str:
    return os.path.join(os.environ[status_file.FOLDER_VARIABLE], f"{os.getpid()}-{id(baton)}.lock")


def recorded(folder: str) -> set[str]:
    """Return each recorded lock once, since another job may take it next."""
    locks = set()
    for link in glob.glob(f"{glob.escape(folder)}/*.lock"):
        with contextlib.suppress(OSError):
            locks.add(os.readlink(link))
            os.unlink(link)
    return locks
