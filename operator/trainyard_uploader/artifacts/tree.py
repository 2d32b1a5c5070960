"""Follows the pod's files from scan to scan, and says when they have been quiet for long enough."""

import os
import time
from typing import Any, NamedTuple

from trainyard_agent.store import writers
from trainyard_store.file_sets import Kind
from trainyard_uploader.link import FileTrouble, Link

TAIL_BYTES = 256
HEAD_BYTES = 4096
LINE_ENDS = frozenset(b"\r\n")
BINARY_LOGS = ("tfevents", ".wandb")
OPEN_SECONDS = 60
"""Unless it is a log, a file that is open for writing must be quiet for this long: its writer may merely be slow."""


class Stat(NamedTuple):
    kind: Kind
    size: int = 0
    modified: int = 0
    inode: int = 0
    mode: int = 0
    target: str = ""


class Tree:
    def __init__(self, link: Link, quiet_seconds: float, whole: dict[str, Stat]) -> None:
        """`whole` are the files as they were last known to be whole, which the first scan is compared with."""
        self._link, self._quiet_seconds, self.files = link, quiet_seconds, whole
        self.roots: list[str] = []
        self.volumes: list[str] = []
        """The paths that lie on a volume of the user's."""
        self.writers = writers.NONE
        self._used_since: int | None = None
        self.version = 0
        """Rises with every change, except the growth of a log."""
        self.quiet = True
        """Whether the files rested for long enough while their writers were alive, and have not changed since."""
        self.changed_at = self.restless_since = time.monotonic()
        self.cost = 0.0
        """The CPU seconds that the last scan took."""
        self._changed_at: dict[str, float] = {}
        self._tails: dict[str, bytes] = {}
        """The last bytes of each log, by which its growth is told from its being written anew."""

    def scan(self, roots: list[str] | None = None) -> None:
        """Look at the files. `roots` are further paths to keep from now on."""
        began = time.thread_time()
        found: dict[str, Any] = self._link.call("scan", roots=roots or [])
        before, now = self.files, time.monotonic()
        self.files = {path: Stat(*fields) for path, fields in found["files"].items()}
        self.roots, self.volumes, self.writers = found["roots"], found["volumes"], found["writers"]
        self._used_since = found["usedSince"]
        changed = [path for path, stat in self.files.items() if before.get(path) != stat]
        rewritten = [path for path in changed if not self._has_grown(path, before.get(path))]
        if rewritten or before.keys() - self.files.keys():
            self.restless_since = now if self.quiet else self.restless_since
            self.version, self.quiet, self.changed_at = self.version + 1, False, now
            self._changed_at |= dict.fromkeys(rewritten, now)
            self._tails = {path: tail for path, tail in self._tails.items() if path in self.files}
        elif not self.quiet and self.writers in writers.HEALTHY and now >= self.changed_at + self._quiet_seconds:
            self.quiet = not self._is_being_written(now)
        self.cost = found["seconds"] + time.thread_time() - began

    def rest(self) -> None:
        """Take the files as they were last seen for whole."""
        self.quiet, self._changed_at = True, {}

    def untouched(self) -> dict[str, Stat]:
        """Return what no attempt in this pod can have written. Only a file has a time that tells."""
        since, files = self._used_since, self.files.items()
        return {path: stat for path, stat in files if not since or (stat.kind == "file" and stat.modified < since)}

    def is_log(self, path: str) -> bool:
        return path in self._tails

    def _has_grown(self, path: str, old: Stat | None) -> bool:
        """Return whether the file is a log that has only become longer. Its first growth counts as a change."""
        new, known = self.files[path], self._tails.pop(path, None)
        if not old or (old.kind, new.kind, old.inode) != ("file", "file", new.inode) or new.size <= old.size:
            return False
        try:
            with open(self._link.open("read", path=path), "rb", buffering=0) as file:
                was, now = (_tail(file.fileno(), size) for size in (old.size, new.size))
                is_log = _is_log(path, file.read(HEAD_BYTES), now)
        except FileTrouble:
            return False
        if is_log:
            self._tails[path] = now
        return is_log and was == known and (len(was) == TAIL_BYTES or was.endswith(b"\n") or _is_binary_log(path))

    def _is_being_written(self, now: float) -> bool:
        changed = {self.files[path].inode: path for path in self._changed_at if path in self.files}
        still_open = self._link.call("open_for_writing", inodes=list(changed))
        self._changed_at = {changed[inode]: self._changed_at[changed[inode]] for inode, _ in still_open}
        if frozen := [changed[inode] for inode, is_frozen in still_open if is_frozen]:
            self._changed_at |= dict.fromkeys(frozen, now)  # a frozen writer does not rest, and may go on later
            self.changed_at = now
            return True
        recent = (path for path, at in self._changed_at.items() if now < at + OPEN_SECONDS)
        return not all(map(self._is_log_or_empty, recent))

    def _is_log_or_empty(self, path: str) -> bool:
        try:
            with open(self._link.open("read", path=path), "rb", buffering=0) as file:
                head = file.read(HEAD_BYTES)
                return not head or _is_log(path, head, _tail(file.fileno(), self.files[path].size))
        except FileTrouble:
            return False


def _tail(descriptor: int, size: int) -> bytes:
    return os.pread(descriptor, min(size, TAIL_BYTES), max(0, size - TAIL_BYTES))


def _is_binary_log(path: str) -> bool:
    return any(mark in path.rpartition("/")[2] for mark in BINARY_LOGS)


def _is_log(path: str, head: bytes, tail: bytes) -> bool:
    """A checkpoint also only grows while it is written, but it has a zero byte near its start, or it has no lines."""
    return (b"\0" not in head and not LINE_ENDS.isdisjoint(head + tail)) or _is_binary_log(path)
