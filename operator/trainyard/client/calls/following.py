"""Starts one piece of work on several pods, and follows it to its end on each, through broken connections."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from trainyard.api.model import Json
from trainyard.client.calls.values import Payload
from trainyard.client.errors import Unreachable
from trainyard.client.pods.line import Line

PAUSE_SECONDS = 0.5
CHECK_SECONDS = 1.0
PEERS_SECONDS = 1.0
"""After one rank has raised, the others get this long to end by themselves."""
LAST_WORDS_SECONDS = 1.0
"""Once the attempt is known to be over, the pods that still answer get this long to send their last output."""
PATIENCE_SECONDS = 300
"""How long the cluster may be out of reach before the client gives up. The call goes on."""

OnOutput = Callable[[int | None, int | None, int, bytes], None]
"""Gets a node rank, a rank, 1 or 2 for the stream, and whole lines."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call ended on one rank."""

    rank: int
    state: str
    """returned, raised or cancelled."""
    details: Json
    file: IO[bytes]
    start: int | None
    """Where the pickled value or exception begins in the file, if there is one."""


class Following:
    """Each pod has a thread, so that neither a dead pod nor Ctrl-C can hold up or break the others' streams."""

    def __init__(self, lines: list[Line], request: Json, payload: Payload | None = None, started: bool = False) -> None:
        self._lines, self._request, self._payload, self._started = lines, request, payload, started
        self._answers: queue.SimpleQueue[tuple[Line, Json | Exception]] = queue.SimpleQueue()
        self._cancel_at = self._leave_at = float("inf")
        self._over = threading.Event()
        self._cut_off: dict[Line, tuple[float, Unreachable]] = {}
        self.states: dict[Line, str] = {}
        """For each pod that has answered: running, ended, lost, refused or unknown."""
        self.outcomes: dict[int, Outcome] = {}
        """By rank, in the order in which they became known."""
        self.interrupted = False
        self.rivalled = False
        """Whether a pod has other work in this one's place."""

    def run(self, on_output: OnOutput, is_over: Callable[[], bool]) -> None:
        """Return when the work has ended everywhere, or has been lost. `is_over` asks whether its attempt has ended.

        Ctrl-C cancels the work and sets `interrupted`. A second one is raised at once.
        """
        for line in self._lines:
            threading.Thread(target=self._follow, args=(line,), daemon=True).start()
        try:
            try:
                self._collect(on_output, is_over)
            except KeyboardInterrupt:
                self.interrupted, self._cancel_at = True, 0
                self._collect(on_output, is_over)
        finally:
            self._over.set()
            for line in self.unfinished:
                line.close()

    @property
    def unfinished(self) -> list[Line]:
        return [line for line in self._lines if self.states.get(line, "running") == "running"]

    @property
    def never_started(self) -> bool:
        return set(self.states.values()) == {"refused"}

    @property
    def ended(self) -> bool:
        return all(self.states.get(line) == "ended" for line in self._lines)

    def _collect(self, on_output: OnOutput, is_over: Callable[[], bool]) -> None:
        check_at = time.monotonic() + CHECK_SECONDS
        while self.unfinished and time.monotonic() < self._leave_at:
            with contextlib.suppress(queue.Empty):
                self._take(*self._answers.get(timeout=PAUSE_SECONDS / 2), on_output)
            now = time.monotonic()
            if "refused" in self.states.values() and self._cut_off.keys() >= set(self.unfinished):
                return
            if now >= check_at and self.unfinished:
                with contextlib.suppress(Unreachable):
                    if is_over():
                        self._leave_at = min(self._leave_at, now + LAST_WORDS_SECONDS)
                check_at = time.monotonic() + CHECK_SECONDS
            for since, error in self._cut_off.values():
                if now > since + PATIENCE_SECONDS:
                    raise Unreachable(f"{error}. The call goes on: attach again, and ask for result()")

    def _take(self, line: Line, answer: Json | Exception, on_output: OnOutput) -> None:
        if isinstance(answer, Unreachable):
            self._cut_off.setdefault(line, (time.monotonic(), answer))
            return
        if isinstance(answer, Exception):
            raise answer
        self._cut_off.pop(line, None)
        start = 0
        for found in answer.get("outcomes", ()):
            place = start if found.get("size") else None
            self.outcomes[found["rank"]] = Outcome(found["rank"], found["state"], found, answer["attached"], place)
            start += found.get("size", 0)
            if found["state"] != "returned" and self._request["kind"] == "function":
                self._cancel_at = min(self._cancel_at, time.monotonic() + PEERS_SECONDS)
        self.states[line] = answer["state"]
        if answer["state"] in ("refused", "unknown"):
            self._cancel_at, self.rivalled = 0, self.rivalled or not answer.get("ending")
        for rank, stream, text in answer.get("output", ()):
            on_output(line.pod.node_rank, rank, stream, text.encode(errors="surrogateescape"))

    def _follow(self, line: Line) -> None:
        started, cursor = self._started, 0
        while not self._over.is_set():
            try:
                if started:
                    cancel = time.monotonic() >= self._cancel_at
                    answer = line.ask("news", {"id": self._request["id"], "cursor": cursor, "cancel": cancel})
                elif self._payload:
                    answer = line.ask("start", self._request, self._payload.size, self._payload.parts())
                else:
                    answer = line.ask("start", self._request)
            except Exception as error:
                self._answers.put((line, error))
                self._over.wait(PAUSE_SECONDS)
                continue
            self._answers.put((line, answer))
            if answer["state"] != "running":
                return
            started, cursor = True, answer["cursor"]
