"""The init process of a local container. When its command or its caller ends, it kills all that the command started.

Run it by path, as `container_init.py CALLER_PID COMMAND...`. SIGTERM is passed on, and SIGHUP kills.
"""

import contextlib
import ctypes
import os
import signal
import sys
import time

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
AWAITED = {signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP}
MEMORY_HELPERS, HELPER_SECONDS = (b"/torch_shm_manager\0", b".resource_tracker import main"), 3
"""These processes free a dead program's shared memory and then exit, so they are spared for this many seconds."""
prctl = ctypes.CDLL(None).prctl


def start(argv: list[str]) -> int:
    if child := os.fork():
        return child
    try:
        prctl(PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"cannot run {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
    os._exit(127)


def await_end(child: int) -> int:
    """Wait for the child or for SIGHUP, and return the exit code as a kubelet would give it."""
    while (number := signal.sigwait(AWAITED)) != signal.SIGHUP:
        if number == signal.SIGTERM:
            os.kill(child, number)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGKILL


def children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(pid))
    return found


def frees_memory(pid: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
        argv = file.read()
        return any(helper in argv for helper in MEMORY_HELPERS)
    return False


def kill_descendants() -> None:
    """Kill all descendants, a generation at a time.

    Orphans become this process's children, and a child's id cannot be reused until this process has waited for it.
    """
    spare_until = time.monotonic() + HELPER_SECONDS
    while True:
        killed, spared = [], False
        for pid in children():
            if time.monotonic() < spare_until and frees_memory(pid):
                spared = True
                continue
            with contextlib.suppress(PermissionError):
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)
        if not (killed or spared):
            return
        for pid in killed:
            os.waitpid(pid, 0)
        time.sleep(0 if killed else 0.01)


def main(caller: int, argv: list[str]) -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    for number in AWAITED:  # the caller may ignore them, as under nohup
        signal.signal(number, signal.SIG_DFL)
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    prctl(PR_SET_PDEATHSIG, signal.SIGHUP, 0, 0, 0)
    if os.getppid() != caller:  # the caller died before the death signal was set
        return 1
    try:
        return await_end(start(argv))
    finally:
        kill_descendants()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
