"""Starts, finds, signals and reaps the agent's descendants."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import signal
import subprocess
import sys
from collections.abc import Collection
from typing import NamedTuple

PR_SET_CHILD_SUBREAPER = 36
OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")  # cgroup v2, v1


class Stat(NamedTuple):
    """The fields of /proc/PID/stat that the agent uses."""

    state: str
    """A letter: T for a process that a signal has stopped, and Z for one that has exited and is not yet reaped."""
    parent: int
    cpu_ticks: int
    """The process's own CPU time, and that of its children that have ended."""
    resident_pages: int


def adopt_orphans() -> None:
    """Become the parent of orphaned descendants, as PID 1 always is, so that none escapes by outliving its parent."""
    if os.getpid() != 1:
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def own_module(name: str, *arguments: str, python: str = sys.executable) -> list[str]:
    """Return a command like `python -m name`, in which the working directory cannot shadow the standard library."""
    run = f"import sys; sys.path = list(filter(None, sys.path)); import runpy; runpy._run_module_as_main({name!r})"
    return [python, "-u", "-c", run, *arguments]


def spawn(words: list[str], environment: dict[str, str], out: int, err: int, third: int | None = None) -> int:
    """Start a process in a session of its own, with `third` as its descriptor 3. `reap` collects its exit code.

    posix_spawn would not do: conda's and uv's builds of Python cannot start a session with it.
    """

    def prepare() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        if third is not None:
            os.set_inheritable(os.dup2(third, 3), True)

    child = subprocess.Popen(
        words,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=out,
        stderr=err,
        close_fds=False,
        start_new_session=True,
        preexec_fn=prepare,
    )
    child.returncode = 0  # or subprocess would collect it too
    return child.pid


def reap() -> dict[int, int]:
    """Return the exit code of each child that has ended, by its id. A negative code is a signal."""
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    return ended


def stat(pid: int) -> Stat | None:
    """Return what the kernel says of a process, or None if the process is gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()  # the name before them may hold any character
        return Stat(fields[0].decode(), int(fields[1]), sum(map(int, fields[11:15])), int(fields[21]))
    except (OSError, IndexError):
        return None


def is_frozen(pid: int) -> bool:
    found = stat(pid)
    return found is not None and found.state == "T"


def has_exited(pid: int) -> bool:
    found = stat(pid)
    return found is None or found.state == "Z"


def descendant_stats(of: int | None = None, but: Collection[int | None] = ()) -> dict[int, Stat]:
    """Return the Stat of each descendant of a process, or else of the agent, parents first.

    The processes in `but` are left out, and so are their descendants.
    """
    pids = map(int, filter(str.isdigit, os.listdir("/proc")))
    stats = {pid: found for pid in pids if pid not in but and (found := stat(pid))}
    children: dict[int, list[int]] = {}
    for pid, found in stats.items():
        children.setdefault(found.parent, []).append(pid)
    family = children.pop(of or os.getpid(), [])
    for pid in family:
        family += children.pop(pid, [])
    return {pid: stats[pid] for pid in family}


def descendants(of: int | None = None, but: Collection[int | None] = ()) -> list[int]:
    return list(descendant_stats(of, but))


def command_line(pid: int) -> str:
    try:
        with open(f"/proc/{pid}/cmdline", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def files_in_use() -> set[str]:
    """Return the paths that some visible process has open, or has mapped from /dev/shm."""
    paths = set()
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            paths.add(os.readlink(link))
    for path in glob.glob("/proc/[0-9]*/maps"):
        with contextlib.suppress(OSError), open(path, errors="replace") as maps:
            paths.update(re.findall(r"/dev/shm/.*", maps.read()))
    return paths


def send(pid: int, number: int) -> bool:
    """Signal a process, or a process group if the id is negative. Return False if there is none."""
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def oom_kills() -> int:
    """Return how many processes the kernel has killed in this container for lack of memory."""
    for path in OOM_COUNTERS:
        with contextlib.suppress(OSError), open(path) as file:
            return sum(int(line.split()[1]) for line in file if line.startswith("oom_kill "))
    return 0
