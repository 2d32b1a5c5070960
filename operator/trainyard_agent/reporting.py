"""The calls that a training program makes to show its progress and its failures.

This module must keep its name: pickles of `report` and `JobError` hold it, and pass between Ray nodes of two releases.
"""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from trainyard_agent.in_rank import status_file, status_lines, step_files

MAX_METRICS = 32
MAX_KEPT_METRICS = 1024
MAX_KEPT_PATHS = 16
MAX_WARNINGS = 8
MAX_NAME = 63
HANDOVER_FILE = "handover"
MAX_TEXT = 2048
MAX_WARNING = 512
MAX_REASON = 128  # the operator keeps 63 of its letters and digits
APPENDING = os.O_WRONLY | os.O_CREAT | os.O_APPEND  # the agent empties a file of stacks that it has shown


class JobError(Exception):
    """A failure whose cause is known. `reason` is one CamelCase word; it and the message go to the job's status.

    Unless `retry` is true, the job ends at once, because another attempt would fail in the same way.
    """

    def __init__(self, reason: str, message: str, retry: bool = False) -> None:
        super().__init__(reason, message, retry)
        self.reason, self.message, self.retry = reason, message, retry
        # Under a launcher, or with an excepthook of the program's own, only the output shows that it was not caught.
        _record_error("lastError", self)

    def __str__(self) -> str:
        return self.message


class _ProcessStatus:
    """What this process has reported. Each edit is written to its status file, or as a status line."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()  # a signal handler may report while its own thread holds the lock
        self._descriptor: int | None = None
        self._fields: dict[str, Any] = {"metrics": {}, "warnings": {}, "busy": 0}
        self._sender = status_lines.Sender()
        self._steps = step_files.StepWriter()

    def close(self) -> None:
        self._sender.close()

    def note_for_history(self, metrics: dict[str, Any]) -> None:
        """Note one report with the current step. Call this within `edit`."""
        if step_files.SWITCH_VARIABLE in os.environ and status_file.FOLDER_VARIABLE in os.environ:
            with contextlib.suppress(OSError):
                rank = self._fields.get("rank", _convert(os.environ.get("RANK"), int) or 0)
                record = {"time": time.time(), "rank": rank, "step": self._fields.get("step"), "metrics": metrics}
                self._steps.write(os.environ[status_file.FOLDER_VARIABLE], record)

    @contextlib.contextmanager
    def edit(self) -> Iterator[dict[str, Any]]:
        with self._lock, contextlib.suppress(Exception):
            yield self._fields
            self._fields["at"] = time.time()
            if status_lines.SWITCH_VARIABLE in os.environ:
                self._sender.offer(self._fields)
                return
            if self._descriptor is None:
                self._fields.setdefault("rank", _convert(os.environ.get("RANK"), int) or 0)
                path = os.path.join(os.environ[status_file.FOLDER_VARIABLE], str(os.getpid()))
                faulthandler.register(status_file.STACKS_SIGNAL, os.open(f"{path}.stacks", APPENDING, 0o600))
                self._descriptor = os.open(f"{path}.note", os.O_WRONLY | os.O_CREAT, 0o600)
            status_file.write(self._descriptor, self._fields)


_status = _ProcessStatus()
atexit.register(_status.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_status.reset)


def report(
    step: Any = None,
    total_steps: Any = None,
    checkpoint: Any = None,
    *,
    checkpoint_step: Any = None,
    output: Any = None,
    samples_per_second: Any = None,
    **metrics: Any,
) -> None:
    """Show progress in the job's status. Never raises and never waits; one rank's reports are enough.

    `checkpoint` is the location of a complete checkpoint, taken at `checkpoint_step` (default: the last step
    reported). `output` is where the final model is. Other keywords are metrics: numbers or short texts.
    """
    if status_file.FOLDER_VARIABLE not in os.environ and status_lines.SWITCH_VARIABLE not in os.environ:
        return
    with _status.edit() as status:
        if moved := (number := _convert(step, int)) is not None and number != status.get("step"):
            set_step(status, number)
        if (uri := _convert(checkpoint, _text)) is not None:
            taken = _convert(checkpoint_step, int)
            status["checkpoint"] = {"uri": uri, "step": status.get("step") if taken is None else taken}
        values = {
            "totalSteps": _convert(total_steps, int),
            "samplesPerSecond": _convert(samples_per_second, float),
            "output": _convert(output, _text),
        }
        status.update({name: value for name, value in values.items() if value is not None})
        exact = {name[:MAX_NAME]: _convert(value, _exact) for name, value in metrics.items()}
        exact = {name: value for name, value in exact.items() if value is not None}
        for name, value in exact.items():
            if name in status["metrics"] or len(status["metrics"]) < MAX_METRICS:
                status["metrics"][name] = _metric(value)
        if values["samplesPerSecond"] is not None:
            exact["samples_per_second"] = values["samplesPerSecond"]
        if moved or exact:
            _status.note_for_history({name: str(value) for name, value in list(exact.items())[:MAX_KEPT_METRICS]})


def keep(path: Any) -> None:
    """Make a folder or a file one of the job's artifacts, as if artifacts.paths named it. The job needs a store."""
    with _status.edit() as status:
        absolute, here = os.path.abspath(path), os.path.join(os.environ.get("TRAINYARD_WORKDIR") or os.getcwd(), "")
        kept, new = status.get("kept", []), absolute.removeprefix(here)
        holds_code = here.startswith(os.path.join(absolute, ""))
        if not (holds_code or any(f"{new}/".startswith(f"{root}/") for root in kept)):
            status["kept"] = [*kept, new][:MAX_KEPT_PATHS]


def report_resumed(checkpoint: Any, step: Any = None, job: Any = None) -> None:
    """Show which checkpoint this attempt went on from. `job` names the job that wrote it, if that was another."""
    if (uri := _convert(checkpoint, _text)) is not None:
        with _status.edit() as status:
            status["resumed"] = {"uri": uri, "step": _convert(step, int), "job": _convert(job, _metric)}


def report_snapshot(step: int | None) -> None:
    """Say that the program keeps snapshots in memory, with the step of the newest one that is whole on all ranks."""
    with _status.edit() as status:
        status["snapshot"] = {"step": step}


def report_steady_batch(shares: int = 0) -> None:
    """Say that the global batch does not depend on the number of nodes, as long as that divides `shares`, if given."""
    with _status.edit() as status:
        status["batchShares"] = int(shares)


def stays_in_resize() -> bool | None:
    """Return whether this pod is in the next attempt if the job stops for a planned resize, and otherwise None."""
    with (
        contextlib.suppress(KeyError, OSError),
        open(f"{os.environ[status_file.FOLDER_VARIABLE]}/{HANDOVER_FILE}") as file,
    ):
        return {"stays": True, "leaves": False}[file.read()]
    return None


def warn(reason: str, message: str) -> None:
    """Raise a Warning Event on the job, once for each `reason` in an attempt."""
    with _status.edit() as status:
        if len(status["warnings"]) < MAX_WARNINGS:
            status["warnings"][str(reason)[:MAX_NAME]] = _text(message)[:MAX_WARNING]


def report_failure(error: JobError) -> None:
    """Name the cause that the status should show if this process exits with an error."""
    _record_error("failure", error)


def _record_error(key: str, error: JobError) -> None:
    with _status.edit() as status:
        reason = str(error.reason)[:MAX_REASON]
        status[key] = {"reason": reason, "message": _text(error.message), "retry": bool(error.retry)}


@contextlib.contextmanager
def busy() -> Iterator[None]:
    """Mark work during which the step stands still, such as evaluating, so that it is not taken for a hang."""
    with _status.edit() as status:
        status.update(busy=status["busy"] + 1, movedAt=time.monotonic())
    try:
        yield
    finally:
        with _status.edit() as status:
            status.update(busy=max(0, status["busy"] - 1), movedAt=time.monotonic())


def register_rank() -> None:
    """Make this process known to the agent, report an uncaught JobError, and hide our frames from tracebacks."""
    with _status.edit():  # writes an empty status: from here on the process can show its stacks
        pass
    previous = sys.excepthook

    def explain(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, JobError):
            report_failure(error)
        while trace and _is_launcher(trace.tb_frame.f_globals):
            trace = trace.tb_next
        previous(kind, error.with_traceback(trace), trace)
        if getattr(sys, "last_value", None) is error:  # set by the interpreter, not by a program that calls the hook
            with _status.edit() as status:
                status["raisedAt"] = time.monotonic()

    sys.excepthook = explain


def register_launched_rank(rank: int) -> None:
    """Let a rank that a launcher started show its stacks, also when the launcher ends it because a peer has failed."""
    with _status.edit() as status:
        status["rank"] = rank
        path = os.path.join(os.environ[status_file.FOLDER_VARIABLE], f"{os.getpid()}.stacks")
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            faulthandler.register(signal.SIGTERM, os.open(path, APPENDING, 0o600), chain=True)


def report_call() -> None:
    """Note that a call on a warm cluster begins, so that neither the wait for it nor the last one's error counts."""
    with _status.edit() as status:
        for name in ("firstAt", "firstStep", "failure", "lastError", "paused"):
            status.pop(name, None)
        status.update(busy=0, movedAt=time.monotonic())


def report_breakpoint(place: str | None) -> None:
    """Say where this process waits for a debugger or, with None, that it goes on."""
    with _status.edit() as status:
        status.update(paused=place and _text(place), movedAt=time.monotonic())


def report_checkpointer() -> None:
    """Tell the agent that the program has imported trainyard_checkpoint."""
    with _status.edit() as status:
        status["saves"] = True


def merge_remote(changes: dict[str, Any]) -> None:
    """Apply checked changes of a remote process's status to this one's, with monotonic times taken anew here."""
    with _status.edit() as status:
        for name, limit in (("metrics", MAX_METRICS), ("warnings", MAX_WARNINGS)):
            for key, value in changes.get(name, {}).items():
                if key in status[name] or len(status[name]) < limit:
                    status[name][key] = value
        for name in changes.keys() - {"metrics", "warnings", "step"}:
            status[name] = time.monotonic() if name in ("movedAt", "raisedAt") else changes[name]
        if changes.get("step", status.get("step")) != status.get("step"):
            set_step(status, changes["step"])
        if changes.keys() & {"step", "metrics"}:
            _status.note_for_history(changes.get("metrics", {}))


def set_step(status: dict[str, Any], step: int) -> None:
    """Set the step. The first step is timed only once it lies beyond the one that training began or resumed at."""
    now, start = time.monotonic(), status.get("step", status.get("resumed", {}).get("step") or 0)
    if "firstAt" not in status and step > start:
        status.update(firstAt=now, firstStep=step)
    status.update(step=step, movedAt=now, steppedAt=time.time())


def _is_launcher(namespace: dict[str, Any]) -> bool:
    name = getattr(namespace.get("__spec__"), "name", "")
    return bool(name == "runpy" or name.startswith("trainyard_agent."))


def _convert(value: Any, kind: Any) -> Any:
    """Convert a value, or return None if that fails, so that one bad value does not cost a call its others."""
    try:
        return None if value is None else kind(value)
    except Exception:
        return None


def _text(value: Any) -> str:
    return str(value)[:MAX_TEXT]


def _exact(value: Any) -> str | float:
    if isinstance(value, (str, int)):
        return str(value)[:MAX_NAME]
    return float(value.item() if hasattr(value, "item") else value)


def _metric(value: Any) -> str:
    exact = _exact(value)
    return exact if isinstance(exact, str) else format(exact, ".6g")
