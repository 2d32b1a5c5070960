"""Stands between the agent's main loop and the uploader: passes on its task, and reports its state."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from trainyard_agent.in_rank.step_files import StepReader
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.logs.sinks import Output
from trainyard_agent.store import server, writers
from trainyard_agent.store.files import Files
from trainyard_agent.store.history_sink import METRICS, HistorySink
from trainyard_agent.supervisor.attempt import Attempt
from trainyard_agent.supervisor.orders import Order

ABSENT_SECONDS = 60
"""An uploader that has not asked for its task in this time is taken to be down."""
HOLD_SECONDS = 20
HANDOVER_SECONDS = 5
MAX_PROBLEM = 400


class Keeping:
    def __init__(self, history: HistorySink, redactor: Redactor, wake: Callable[[], None]) -> None:
        self._history, self._redactor, self._wake = history, redactor, wake
        options = json.loads(os.environ["TRAINYARD_ARTIFACTS"])
        os.environ["TRAINYARD_WORKDIR"] = os.getcwd()  # a program may name its artifacts from another folder
        self._resume = options["resume"]
        # The pods of a local job share the user's folder, which is no volume. The first member looks after it alone.
        self._shared = "TRAINYARD_SHARED_FOLDER" in os.environ
        volumes = [] if self._shared else json.loads(os.environ.get("TRAINYARD_LASTING_PATHS", "[]"))
        self._files = files = Files(options["paths"], options["skipped"], volumes, first=False)
        self._changed = threading.Condition()
        self._task: dict[str, Any] | None = None
        self._delivered: dict[str, Any] | None = None
        self._state: dict[str, Any] = {}
        self._record: tuple[Order | None, Any] = None, None
        """The last order, and its record of the job without secrets, which a spec's `env` may spell out."""
        self._steps: StepReader | None = None
        self._used_since: int | None = None
        """When this pod's first attempt began, in the nanoseconds of a file's time."""
        self._seen_at = time.monotonic()
        calls: dict[str, Callable[..., Any]] = {
            "task": self._give_task,
            "tell": self._take_state,
            "say": relay.say,
            "scan": self._scan,
            "read": files.read,
            "open_for_writing": files.open_for_writing,
            "remove": files.remove,
            "make": files.make,
            "begin": files.begin,
            "finish": files.finish,
        }
        server.serve(os.environ["TRAINYARD_EXCHANGE"], calls)

    def follow(self, order: Order, attempt: Attempt | None, leaving: bool) -> None:
        """Give the uploader the order, with the state of its attempt's processes. Call this in every pass."""
        self.collect()
        if attempt:
            self._files.keep(attempt.progress.kept_paths)
        if not order.store:
            return
        self._history.place(order.attempt, order.store["member"], order.store["pod"])
        self._files.first = order.store.get("node", order.store["member"]) == 0
        state = _writers(order.store, order.attempt, attempt)
        if self._record[0] is not order:
            self._record = order, self._redacted(order.store.get("record"))
        closed = order.store["closed"] or leaving
        task = dict(order.store, attempt=order.attempt, writers=state, closed=closed, record=self._record[1])
        with self._changed:
            if task != self._task:
                self._task = task
                self._changed.notify_all()

    def is_ready(self, order: Order) -> bool:
        """Return whether the artifacts that the order's attempt starts from are in place."""
        if not (order.store and order.store["keepsFiles"]):
            return True
        return (self._state.get("attempt"), self._state.get("node")) == (order.attempt, order.store.get("node"))

    @property
    def is_settled(self) -> bool:
        """Whether the pod has no files left that the uploader may still need."""
        task, attempt = self._task, self._state.get("attempt")
        return not (task and task["keepsFiles"] and attempt) or self._absent or self._state.get("settled") == attempt

    def begin(self, folder: str) -> None:
        """Note the start of an attempt with this status folder."""
        self._steps, self._used_since = StepReader(folder), self._used_since or time.time_ns()

    def resume_arguments(self) -> list[str]:
        """Return the arguments that make the program resume, if the file that it resumes from is in place."""
        if not (self._resume and os.path.exists(self._resume["when"])):
            return []
        relay.say(f"{self._resume['when']} is in place, so the program gets {' '.join(self._resume['args'])}")
        return list(self._resume["args"])

    def collect(self) -> None:
        """Pass the steps that have been reported on to the history."""
        lines = self._steps.new_lines() if self._steps else b""
        if lines:
            self._history.put(Output(self._redactor.data(lines), METRICS))

    def record(self, record: dict[str, Any]) -> None:
        self._history.put(Output(self._redactor.data(json.dumps(record).encode() + b"\n"), METRICS))

    def for_report(self) -> dict[str, Any]:
        state = {name: value for name, value in self._state.items() if name not in ("fatal", "disputed", "node")}
        state["keepsFiles"] = bool(self._files.roots)
        if self._absent:
            down = "the container trainyard-upload is not running, and its log says why"
            state.update(
                historyProblem=down, artifactsProblem=down if self._task and self._task["keepsFiles"] else None
            )
        elif self._history.dropping:
            state["historyProblem"] = f"lines are being lost: {state.get('historyProblem') or 'the spool is full'}"
        for name in ("artifactsProblem", "historyProblem"):
            state[name] = state.get(name) and self._text(state[name])
        return state

    @property
    def failure(self) -> dict[str, Any] | None:
        if not (message := self._state.get("fatal")):
            return None
        summary = f"cannot get its artifacts: {self._text(message)}"
        return {"kind": "Error", "reason": "ArtifactsNotRestored", "summary": summary, "fatal": True}

    @property
    def warnings(self) -> dict[str, str]:
        found = {}
        if disputed := self._state.get("disputed"):
            paths = self._text(", ".join(disputed))
            found["ArtifactsDiffer"] = f"Two nodes wrote these differently, and the lower node rank's stay: {paths}"
        if name := self._files.unnamable:
            found["ArtifactsNotKept"] = f"A file is not kept, since its name is not UTF-8: {self._text(name)}"
        return found

    def hand_over(self) -> None:
        """Wait until the uploader has the last task, which holds the job's end status."""
        self.collect()
        with self._changed:
            self._changed.wait_for(lambda: self._delivered == self._task or self._absent, HANDOVER_SECONDS)

    @property
    def _absent(self) -> bool:
        return time.monotonic() > self._seen_at + ABSENT_SECONDS

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._redacted(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self._redacted, value))
        if isinstance(value, str):
            return self._redactor.data(value.encode(errors="replace")).decode(errors="replace")
        return value

    def _text(self, text: str) -> str:
        return self._redactor.text(text[:MAX_PROBLEM]).rstrip(".")

    def _give_task(self, known: dict[str, Any] | None) -> dict[str, Any]:
        """Return the task, after waiting a while for it to differ from the one that the uploader has."""
        with self._changed:
            self._seen_at, self._delivered = time.monotonic(), known
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._task not in (None, known), HOLD_SECONDS)
            return self._task or {}

    def _take_state(self, state: dict[str, Any]) -> None:
        self._state = state
        self._wake()

    def _scan(self, roots: list[str]) -> dict[str, Any]:
        """Return the files, with the state of their writers. Only a state that held all through the scan counts."""
        self._files.keep(roots)
        before = (self._task or {}).get("writers")
        idle = self._shared and not self._files.first
        found = {"files": {}, "roots": [], "volumes": [], "seconds": 0} if idle else self._files.scan()
        after = (self._task or {}).get("writers")
        return dict(found, writers=after if after == before else writers.STOPPING, usedSince=self._used_since)


def _writers(store: dict[str, Any], ordered: int, attempt: Attempt | None) -> str:
    """Return the state of the ordered attempt's processes. An earlier attempt's are killed if they may write files."""
    if not attempt:
        return writers.NONE
    if attempt.number < ordered:
        return writers.LEFTOVER if store["keepsFiles"] and not attempt.clear() else writers.NONE
    if not attempt.processes:  # on Ray's other nodes, the driver's end stands for that of the tasks
        if store["final"] or store["closed"]:
            return writers.FINISHED
        return writers.ALIVE if attempt.state == "running" else writers.DEAD
    if attempt.state == "completed":
        return writers.FINISHED
    if attempt.state == "idle":
        saved = not attempt.failures and all(process.code in (0, 143) for process in attempt.processes)
        return writers.SAVED if saved else writers.DEAD
    return writers.ALIVE if attempt.state == "running" and not attempt.failures else writers.STOPPING
