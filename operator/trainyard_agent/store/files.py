"""Lists, opens and replaces the pod's artifacts for the uploader, which sees neither this image nor as this user."""

from __future__ import annotations

import contextlib
import errno
import glob
import hashlib
import os
import stat
import time
from collections.abc import Iterable
from typing import Any

from trainyard_agent import processes
from trainyard_agent.store.server import Descriptor

MAX_FILES = 100_000
MAX_ROOTS = 64
PARTIAL = ".trainyard-partial-"


class Files:
    def __init__(self, roots: Iterable[str], skipped: Iterable[str], volumes: Iterable[str], first: bool) -> None:
        self._skipped = {os.path.realpath(path) for path in skipped}
        self._volumes = [os.path.realpath(path) for path in volumes]
        self.first = first
        """Whether this is the first member, which alone lists what is on a user's volume."""
        self.roots: list[str] = []
        self.unnamable: str | None = None
        """A file that is left out because its name is not UTF-8."""
        self.keep(roots)

    def keep(self, paths: Iterable[str]) -> None:
        """Add roots. One that holds the working directory is passed over, since going back would remove code."""
        normal = {os.path.normpath(path).replace("//", "/") for path in paths}.difference(self.roots)
        named = {path if ".." not in path.split("/") else os.path.abspath(path) for path in normal}
        new = sorted(path for path in named if not _lies_in(os.getcwd(), os.path.realpath(path)))
        if new:
            roots = list(dict.fromkeys(self.roots + new))[:MAX_ROOTS]
            real = {root: os.path.realpath(root) for root in roots}
            self.roots = [
                root
                for place, root in enumerate(roots)
                if not any(_lies_in(real[root], real[o]) for o in roots[:place])
                and not any(_lies_in(root, o) for o in roots[place + 1 :])
            ]

    def scan(self) -> dict[str, Any]:
        began, volumes = time.thread_time(), self._on_volumes()
        files: dict[str, list[Any]] = {}
        for root in self.roots:
            real = os.path.realpath(root)
            skipped = {root + path[len(real) :] for path in self._skipped if _lies_in(path, real)}
            self._walk(root, skipped if self.first else skipped | set(volumes), files)
        return {"files": files, "roots": self.roots, "volumes": volumes, "seconds": time.thread_time() - began}

    def read(self, path: str) -> Descriptor:
        return Descriptor(os.open(self._checked(path), os.O_RDONLY | os.O_NONBLOCK))

    def open_for_writing(self, inodes: list[int]) -> list[tuple[int, bool]]:
        """Return those of the inodes that a process has open for writing, each with whether that process is frozen."""
        wanted, found = set(inodes), set()
        for link in glob.glob("/proc/[0-9]*/fd/*") if wanted else ():
            with contextlib.suppress(OSError):
                if os.lstat(link).st_mode & stat.S_IWUSR and stat.S_ISREG((status := os.stat(link)).st_mode):
                    found.add((status.st_ino, int(link.split("/")[2])))
        return [(inode, processes.is_frozen(pid)) for inode, pid in found if inode in wanted]

    def remove(self, path: str) -> None:
        """Remove a file, a link or an empty folder. A root folder stays, since it may be a mount or a link."""
        if not os.path.isdir(self._checked(path, writing=True)) or (os.path.islink(path) and path not in self.roots):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        elif path not in self.roots:
            with contextlib.suppress(OSError):
                os.rmdir(path)

    def make(self, path: str, target: str | None) -> None:
        """Make a folder, or with a target a link."""
        os.makedirs(os.path.dirname(self._checked(path, writing=True)) or "." if target else path, exist_ok=True)
        if target:
            os.symlink(target, path)

    def begin(self, path: str) -> Descriptor:
        """Open the file that `finish` will put in this path's place."""
        os.makedirs(os.path.dirname(self._checked(path, writing=True)) or ".", exist_ok=True)
        return Descriptor(os.open(_partial(path), os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600))

    def finish(self, path: str, mode: int, modified: int) -> list[Any]:
        partial = _partial(self._checked(path, writing=True))
        os.chmod(partial, mode)
        os.utime(partial, ns=(modified, modified))
        os.replace(partial, path)
        return _described(path, os.lstat(path))

    def _walk(self, root: str, skipped: set[str], files: dict[str, list[Any]]) -> None:
        pending = [root]
        while pending:
            if (path := pending.pop()) in skipped:
                continue
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # the program may be removing it
                status = os.stat(path, follow_symlinks=path == root)
                if not path.isascii() and any("\ud800" <= letter <= "\udfff" for letter in path):
                    self.unnamable = ascii(path)
                elif stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    files[path] = _described(path, status)
                    names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else ()
                    pending += (f"{path}/{name}" for name in names if not name.startswith(PARTIAL))
            if len(files) > MAX_FILES:
                raise OSError(errno.E2BIG, f"it has more than {MAX_FILES:,} files. Pack them into an archive", root)

    def _on_volumes(self) -> list[str]:
        """Return the roots, and the paths under them, that lie on a volume of the user's."""
        reals = [(root, os.path.realpath(root)) for root in self.roots]
        inside = [root + mount[len(real) :] for root, real in reals for mount in self._volumes if _lies_in(mount, real)]
        return inside + [root for root, real in reals if any(_lies_in(real, mount) for mount in self._volumes)]

    def _checked(self, path: str, writing: bool = False) -> str:
        if ".." in path.split("/") or not any(_lies_in(path, root) for root in self.roots):
            raise OSError(errno.EACCES, "it is not one of the job's artifacts", path)
        if writing and self._volumes and any(_lies_in(path, volume) for volume in self._on_volumes()):
            raise OSError(errno.EACCES, "it lies on a volume, which going back never touches", path)
        return path


def _lies_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _partial(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f"{PARTIAL}{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}")


def _described(path: str, status: os.stat_result) -> list[Any]:
    """Return the fields of the uploader's Stat."""
    if stat.S_ISREG(status.st_mode):
        return ["file", status.st_size, status.st_mtime_ns, status.st_ino, status.st_mode & 0o777]
    if stat.S_ISLNK(status.st_mode):
        return ["link", 0, 0, 0, 0, os.fsencode(os.readlink(path)).decode(errors="replace")]
    return ["folder"]
