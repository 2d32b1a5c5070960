"""Printing a job that is being followed: its output as it is, and a line for each thing that happens to it."""

import shlex
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import BinaryIO

from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.cli.terminal.output import COLOURS, say
from trainyard.cli.terminal.repeats import Repeats
from trainyard.client import Event, Job, LogLine, Phase, Status
from trainyard.client.following import Update
from trainyard.client.logs.beginning import ANNOUNCEMENT
from trainyard.client.records import RANK_PREFIX
from trainyard.views import summaries

PROGRESS_SECONDS = 4
Say = Callable[[str, str | None], None]


class LogPrinter:
    """Prints log lines byte for byte. In a job of several pods, a line that names no rank gets its node as a prefix."""

    def __init__(self, spec: Spec, sink: BinaryIO | None = None, label: bool = True) -> None:
        self._sink, self._on_ray = sink or sys.stdout.buffer, spec.uses_ray
        self._label = label and (spec.nodes > 1 or spec.uses_ray)
        self._in_mid_line = False

    def write(self, source: int | str, data: bytes) -> None:
        if self._label and not RANK_PREFIX.match(data) and not (self._on_ray and source == 0):
            data = f"[{source if isinstance(source, str) else f'node {source}'}] ".encode() + data
        if not data.endswith((b"\n", b"\r")):
            data += b"\n"
        self._in_mid_line = data.endswith(b"\r")
        self._sink.write(data)
        self._sink.flush()

    def add(self, line: LogLine) -> None:
        self.write(line.pod if line.node_rank is None else line.node_rank, line.data)

    def end_line(self) -> None:
        """End a progress bar's line, so that the next remark does not overwrite it."""
        if self._in_mid_line and self._sink.isatty():
            self._sink.write(b"\n")
            self._sink.flush()
            self._in_mid_line = False


class StatusPrinter:
    """Prints a line for each change of a job.

    Most changes arrive twice, as a status and as an Event, in either order. Each is printed once.
    """

    def __init__(self, name: str, log_printer: LogPrinter | None = None, tell: Say = say) -> None:
        self._name, self._log_printer, self._tell = name, log_printer, tell
        self._lock = threading.RLock()
        self._told: dict[str, Counter[str]] = {"status": Counter(), "event": Counter()}
        self._state: object = None
        self._repeats = Repeats()
        self._progress, self._progress_at = "", -float("inf")

    def follow(self, stream: Iterable[Update]) -> Status:
        status = Status()
        for update in stream:
            if isinstance(update, Job):
                self.status(status := update.status)
            elif isinstance(update, Event):
                self.event(update.reason, update.message, update.warning)
            elif isinstance(update, LogLine) and update.gap:
                self._remark(gap_warning(update), "yellow")
            elif isinstance(update, LogLine):
                self.output(update.pod if update.node_rank is None else update.node_rank, update.data)
        return status

    def output(self, source: int | str, data: bytes) -> None:
        with self._lock:
            if self._log_printer and not data.startswith(ANNOUNCEMENT):  # the status announces each attempt
                for line in self._repeats.lines_for(source, data):
                    self._log_printer.write(source, line)

    def flush(self) -> None:
        """Print the output that has been held back."""
        with self._lock:
            for source, line in self._repeats.rest():
                assert self._log_printer, "nothing is held back without one"
                self._log_printer.write(source, line)

    def event(self, reason: str, message: str, warning: bool) -> None:
        with self._lock:
            self._once("event", "status", f"{reason}: {message}", message, "yellow" if warning else "cyan")

    def status(self, status: Status) -> None:
        with self._lock:
            line, now = summaries.progress_line(status.progress) if status.progress else "", time.monotonic()
            if line and line != self._progress and (status.finished or now >= self._progress_at + PROGRESS_SECONDS):
                self._progress, self._progress_at = line, now
                self._remark(line, None)
            state = status.phase, status.reason, status.attempt
            if state != self._state and status.message and status.reason != Reason.STOPPING:
                self._state = state
                text, colour = f"{status.reason}: {status.message}", COLOURS.get(status.phase)
                self._once("status", "event", text, status.message, colour)

    def conclude(self, status: Status, explain: str | None) -> None:
        """Print how the job ended. `explain` is the command to suggest if it failed."""
        self.flush()
        self.status(status)
        advice = f". See why: {explain}" if explain and status.phase == Phase.FAILED else ""
        self._remark(summaries.outcome(self._name, status) + advice, COLOURS.get(status.phase))

    def _once(self, source: str, other: str, text: str, message: str, colour: str | None) -> None:
        self._told[source][message] += 1
        if self._told[source][message] > self._told[other][message]:
            self._remark(text, colour)

    def _remark(self, text: str, colour: str | None) -> None:
        if self._log_printer:
            self._log_printer.end_line()
        self._tell(text, colour)


def gap_warning(note: LogLine) -> str:
    """Word the client's note on missing lines as a remark, which stays out of the job's output."""
    return f"Warning: {str(note).removeprefix('[trainyard] ')}"


def command(words: str, namespace: str | None, context: str | None, kubeconfig: str | None) -> str:
    """Return a trainyard command line that addresses the same cluster and namespace."""
    flags = {"-n": namespace, "--context": context, "--kubeconfig": kubeconfig}
    return " ".join(["trainyard", words, *(f"{flag} {shlex.quote(value)}" for flag, value in flags.items() if value)])
