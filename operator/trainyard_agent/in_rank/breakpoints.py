"""Makes breakpoint() and pdb.set_trace() wait for trainyard debug. A rank has no terminal to read commands from."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
from types import FrameType, ModuleType
from typing import Any

from trainyard_agent import messages, reporting
from trainyard_agent.in_rank import import_hooks, status_file

WAIT_VARIABLE, WAIT_SECONDS = "TRAINYARD_BREAKPOINT_SECONDS", 300
"""How long a rank waits for a debugger. It is below the 10 minutes after which NCCL gives up on the rank."""


class _State:
    debugger: Any = None
    """The debugger that a user is attached to."""
    skips = False
    """Whether a wait has been in vain. A breakpoint in a loop would otherwise hold the job's GPUs for ever."""


def install() -> None:
    """Patch pdb, which breakpoint() calls unless PYTHONBREAKPOINT names another debugger."""
    import_hooks.on_import("pdb", _patch)


def reset() -> None:
    """Detach the debugger, and stop at breakpoints again. A warm cluster does this after each call."""
    _State.skips = False
    if _State.debugger:
        _State.debugger.detach()


def _patch(pdb: ModuleType) -> None:
    """Stand in for every debugger that would read the standard input, such as torch.distributed.breakpoint's."""
    original = pdb.Pdb.set_trace

    def set_trace(self: Any, frame: FrameType | None = None, **options: Any) -> None:
        frame = frame or sys._getframe(1)
        if debugger := _debugger_for(frame) if self.stdin is sys.stdin else self:
            original(debugger, frame, **options)

    pdb.Pdb.set_trace = set_trace


def _debugger_for(frame: FrameType) -> Any:
    from trainyard_agent.in_rank.debugger import Debugger

    if _State.skips:
        return None
    if _State.debugger and _State.debugger.attached:
        return _State.debugger
    place = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno} in {frame.f_code.co_name}"
    seconds = float(os.environ.get(WAIT_VARIABLE) or WAIT_SECONDS)
    if connection := _await_user(place, seconds):
        _State.debugger = Debugger(connection)
        return _State.debugger
    _State.skips = True
    message = (
        f"Nobody attached to the breakpoint at {place} in {seconds:g} s, so the rank goes on and skips all others."
    )
    reporting.report_breakpoint(None)
    reporting.warn("BreakpointSkipped", message)
    print(f"[trainyard] {message}", file=sys.stderr, flush=True)
    return None


def _await_user(place: str, seconds: float) -> socket.socket | None:
    local = " --local" * ("TRAINYARD_SHARED_FOLDER" in os.environ)
    attach = f"trainyard debug {os.environ.get('TRAINYARD_JOB', 'JOB')}{local}"
    folder = os.environ[status_file.FOLDER_VARIABLE]
    with (
        messages.listen(folder, f"{os.getpid()}.debug") as listener,
        contextlib.suppress(socket.timeout, BlockingIOError),
    ):
        reporting.report_breakpoint(place)
        print(f"[trainyard] Waiting {seconds:g} s at the breakpoint at {place}. Attach: {attach}", file=sys.stderr)
        listener.settimeout(seconds)
        return listener.accept()[0]
    return None
