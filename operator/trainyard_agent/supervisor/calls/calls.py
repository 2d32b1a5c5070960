"""The state of a warm cluster's pod, which the control socket's threads and the main loop share under one lock.

The pod does one piece of work at a time, and keeps its outcome until the next. A request may be repeated after a broken
connection. A client says what it believes of the pod, and is refused if that is out of date, so that a call starts on
all pods or on none.
"""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from trainyard_agent import processes
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.messages import FOLDER_VARIABLE, Message
from trainyard_agent.supervisor.attempt import Attempt
from trainyard_agent.supervisor.calls.call import FUNCTION, INSTALL, PROGRAM, Call, check, stem_of
from trainyard_agent.supervisor.calls.output import CallOutput
from trainyard_agent.supervisor.calls.supplies import Supplies
from trainyard_agent.supervisor.control_socket import Body, Operation
from trainyard_agent.supervisor.launch import Launch
from trainyard_agent.supervisor.orders import Order
from trainyard_agent.supervisor.start_rank import RankStarter

HOLD_SECONDS = 0.25
"""How long a request for news is held. A client can cancel only between two requests."""
REPORTED_SECONDS = 1
"""Only a call that runs this long is reported, so that quick calls cost the API server nothing."""
CANCEL_SECONDS = 5
"""Ranks that have not left a cancelled call by then are replaced. SIGINT does not reach a rank in a collective."""
UNFETCHED_SECONDS = 30

StartProcesses = Callable[["Launch | None", "dict[str, str]"], None]


class Calls:
    def __init__(self, launch: Launch, starter: RankStarter, redactor: Redactor, wake: Callable[[], None]) -> None:
        self._launch, self._redactor, self._wake = launch, redactor, wake
        self._spool = launch.spool or ""
        os.makedirs(self._spool, exist_ok=True)
        self._changed = threading.Condition()
        self.supplies, self._output = Supplies(launch, starter, redactor), CallOutput(self._changed)
        self._code = self.supplies.code
        self._attempt: Attempt | None = None
        self._running: str | None = None
        """The kind of work that the attempt's processes were started for."""
        self._call: Call | None = None
        self._restart: Message | None = None
        self._closed = False
        self._leaving = False
        """Whether the operator has recorded that the cluster closes. Ranks that exited before would be replaced."""
        self._active_at = time.monotonic()
        self._uploads: set[str] = set()
        self.operations: dict[str, Operation] = {
            "survey": self._survey,
            "files": lambda *_: {"files": dict(self._code.files)},
            "update": self._update,
            "upload": self._upload,
            "start": self._start,
            "news": self._news,
            "restart": self._ask_for_restart,
            "close": self._close,
            "take": self._take,
        }

    # What the main loop calls

    def notice(self, ended: dict[int, int]) -> None:
        if (outcome := self.supplies.notice(ended)) and self._call:
            with self._changed:
                self._call.record(0, outcome)

    def follow(self, order: Order, attempt: Attempt | None, start: StartProcesses, set_up: bool) -> None:
        """Start what a client has asked for, and note what has become of it. Call this in every pass."""
        with self._changed:
            self._closed, self._leaving = self._closed or order.closing, order.closing
            if self._busy or not (attempt and set_up):
                self._active_at = time.monotonic()
            if self._attempt and self._call and self._busy and self._call.kind != INSTALL:
                self._watch(self._call, self._attempt, superseded=attempt is not self._attempt)
            if attempt is not self._attempt:
                self._attempt, self._running, self._restart = attempt, None, None
            if self._call and self._busy and self._call.kind == INSTALL:
                if set_up:
                    self.supplies.install(self._call.request)
            elif attempt and attempt.state == "running" and not self._running and (self._busy or order.closing):
                self._start_ranks(attempt, start)
            self._changed.notify_all()

    def for_report(self) -> dict[str, Any]:
        with self._changed:
            call, now = self._call, time.monotonic()
            shown = call and self._busy and (call.kind != FUNCTION or now > call.started_at + REPORTED_SECONDS)
            report = {
                "running": self._redactor.text(call.name) if call and shown else None,
                "idle": now > self._active_at + (self._launch.idle_seconds or 0),
                "closed": self._closed,
                **(self._restart or {}),
            }
            unfetched = call and call.kind == FUNCTION and not call.fetched and self._is_current(call)
            if call and unfetched and now > (call.raised_at or now) + UNFETCHED_SECONDS:
                failure = call.failure()
                report["raised"] = {**failure, **{k: self._redactor.text(failure[k]) for k in ("summary", "message")}}
            return report

    @property
    def _busy(self) -> bool:
        return bool(self._call and self._call.state == "running")

    def _is_current(self, call: Call) -> bool:
        return bool(self._attempt and call.request["attempt"] == self._attempt.number)

    def _start_ranks(self, attempt: Attempt, start: StartProcesses) -> None:
        """Start the submitted script, or else ranks that take calls. If the cluster is closing, those exit at once."""
        attempt.client_sink = self._output
        if self._call and self._busy and self._call.kind == PROGRAM:
            self._running, (kind, *words) = PROGRAM, self._call.request["words"]
            start(self._launch._replace(kind=kind, words=words), self._call.request["variables"])
        else:
            self._running = FUNCTION
            start(None, {FOLDER_VARIABLE: os.environ["TRAINYARD_RUN"]})

    def _watch(self, call: Call, attempt: Attempt, superseded: bool) -> None:
        if call.kind == PROGRAM and attempt.state == "completed":
            call.state = "ended"
        elif superseded or attempt.state == "idle":
            call.state = "lost"
        elif attempt.failures:
            return
        elif call.kind == FUNCTION and any(process.code == 0 for process in attempt.processes):
            self._want_restart(f"A rank exited in the middle of {call.name}.", graceful=False)
        elif call.cancelled_at and call.kind == PROGRAM:
            self._want_restart(f"{call.name} was cancelled.", graceful=True)
        elif call.cancelled_at and time.monotonic() > call.cancelled_at + CANCEL_SECONDS:
            self._want_restart(f"{call.name} was cancelled, and did not end in {CANCEL_SECONDS} s.", graceful=False)

    def _want_restart(self, why: str, graceful: bool) -> None:
        summary = self._redactor.text(f"{why} The ranks are replaced.")
        failure = {"kind": "Error", "reason": "Refreshing", "summary": summary}
        self._restart = self._restart or {"restart": failure, "graceful": graceful}
        self._wake()

    # What clients ask

    @property
    def _sound_attempt(self) -> Attempt | None:
        """The attempt, unless it is ending."""
        attempt = self._attempt
        return attempt if attempt and attempt.state == "running" and not (attempt.failures or self._restart) else None

    @property
    def _open_attempt(self) -> int | None:
        """The number of the attempt that takes work, if one does."""
        attempt = self._sound_attempt
        if not attempt or self._closed or self._running == PROGRAM:
            return None
        return attempt.number if all(process.code is None for process in attempt.processes) else None

    def _survey(self, *_: object) -> Message:
        with self._changed:
            call = self._call
            last = call and {key: call.request[key] for key in ("id", "kind", "name", "attempt", "everyRank")}
            return {
                "attempt": self._open_attempt,
                "after": call and call.id,
                "busy": self._busy,
                "occupied": bool(call and self._busy and not call.cancelled_at and self._sound_attempt),
                "ranScript": self._running == PROGRAM,
                "last": last,
                "drives": bool(self._launch.ranks),
                "answering": self._running == FUNCTION,
                "version": self._code.version,
                "requirements": self.supplies.requirements,
                "folder": self._code.folder if self._code.shared else None,
            }

    def _update(self, request: Message, body: Body) -> Message:
        self.supplies.update(request, body)
        self._active_at = time.monotonic()
        self._wake()
        return {}

    def _upload(self, request: Message, body: Body) -> Message:
        """Store a call's arguments. Large ones come before the call, so that no rank waits for another pod's."""
        self._uploads.add(path := stem_of(self._spool, request["id"]))
        with open(path, "wb") as file:

            def write(data: bytes) -> None:
                self._active_at = time.monotonic()
                file.write(data)

            body.copy(write, body.left)
        return {}

    def _start(self, request: Message, body: Body) -> Message:
        check(request)
        with self._changed:
            if not (self._call and self._call.id == request["id"]):
                believed = request["kind"] == INSTALL or (
                    request["attempt"] == self._open_attempt and (self._call and self._call.id) in request["after"]
                )
                in_use = self._busy or (request["kind"] == PROGRAM and self._running)
                if in_use or not believed or request["version"] != self._code.version:
                    return {"state": "refused", "ending": request["attempt"] != self._open_attempt}
                self._begin(request, body)
        return self._news(request, body)

    def _begin(self, request: Message, body: Body) -> None:
        if body.left:
            self._upload(request, body)
        ranks = [0] if request["kind"] == INSTALL else [rank or 0 for rank in self._launch.ranks]
        before, self._call = self._call, Call(request, ranks, self._spool)
        self._active_at = time.monotonic()
        self._output.begin_call()
        self._changed.notify_all()
        if not self._running or request["kind"] == INSTALL:
            self._wake()
        if before:
            before.remove_files()
        for abandoned in self._uploads - {stem_of(self._spool, request["id"])}:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(abandoned)
        self._uploads.clear()

    def _news(self, request: Message, _: Body) -> Message:
        """Wait a moment for new output, an exception or the call's end, and answer with all three."""
        with self._changed:
            if not ((call := self._call) and call.id == request["id"]):
                return {"state": "unknown"}
            if request.get("cancel") and self._busy and not call.cancelled_at:
                self._cancel(call)
            cursor, known = request.get("cursor", 0), call.raised_at
            self._changed.wait_for(
                lambda: call.state != "running" or self._output.end > cursor or call.raised_at != known, HOLD_SECONDS
            )
            over, attempt = call.state != "running", self._attempt
        if over and attempt:
            for process in attempt.processes:
                process.out.catch_up()
                process.err.catch_up()
            self._output.flush(HOLD_SECONDS)
        with self._changed:
            output, cursor = self._output.since(cursor) if call is self._call else ([], self._output.end)
            call.fetched |= call.raised_at is not None
            whole = over and cursor >= self._output.end
            state = call.for_client() if whole else {"state": "running", "outcomes": list(call.outcomes.values())}
            return dict(state, output=output, cursor=cursor)

    def _cancel(self, call: Call) -> None:
        call.cancel()
        for process in self._attempt.processes if self._attempt and call.kind == FUNCTION else ():
            if (process.rank or 0) in call.begun and (process.rank or 0) not in call.outcomes:
                processes.send(process.pid, signal.SIGINT)
        self._wake()

    def _ask_for_restart(self, request: Message, _: Body) -> Message:
        with self._changed:
            if self._attempt and self._attempt.number == request["attempt"]:
                self._want_restart(str(request["why"])[:200], graceful=True)
        return {}

    def _close(self, *_: object) -> Message:
        with self._changed:
            self._closed = True
            if self._call and self._busy and not self._call.cancelled_at:
                self._cancel(self._call)
        self._wake()
        return {}

    # What the ranks ask

    def _take(self, request: Message, _: Body) -> Message:
        """Record how a rank's last call ended, and wait for its next. No call tells the rank to exit."""
        rank, outcome = request["rank"], request["outcome"]
        with self._changed:
            if outcome and self._call and self._busy and self._call.id == outcome["id"]:
                self._call.record(rank, outcome)
                self._active_at = time.monotonic()
                self._changed.notify_all()
            while self._attempt and self._attempt.number == request["attempt"]:
                if (call := self._call) and self._busy and call.kind == FUNCTION and rank not in call.begun:
                    call.begun.add(rank)
                    return {"call": call.task_of(rank, self._code.tools)}
                if self._leaving and not self._busy:
                    break
                self._changed.wait()
        return {}
