"""One piece of work on a warm cluster's pod: a function on its ranks, a script, or an installation of packages."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

from trainyard_agent.messages import Message
from trainyard_agent.supervisor.faults.diagnosis import COMMUNICATION, MAX_MESSAGE

FUNCTION, PROGRAM, INSTALL = "function", "program", "install"


class Call:
    def __init__(self, request: Message, ranks: list[int], spool: str) -> None:
        self.request, self.ranks = request, ranks
        self.id, self.kind, self.name = request["id"], request["kind"], request["name"][:100]
        self._stem = stem_of(spool, self.id)
        self.begun: set[int] = set()
        self.outcomes: dict[int, Message] = {}
        """How a function ended on each rank, in the order in which the ranks ended."""
        self.state = "running"
        """running; then ended, or lost if the attempt ended first."""
        self.started_at = time.monotonic()
        self.raised_at: float | None = None
        self.cancelled_at: float | None = None
        self.fetched = False
        """Whether a client has learnt of an exception, and so will deal with the ranks that it leaves waiting."""

    def task_of(self, rank: int, tools: str) -> Message:
        """Return what a rank needs to run the function."""
        wanted = self.request["everyRank"] or rank == 0
        files = {"result": wanted and f"{self._stem}.returned-{rank}", "exception": f"{self._stem}.raised-{rank}"}
        return dict(self.request, **files, arguments=self._stem, cancelled=f"{self._stem}.cancelled", tools=tools)

    def record(self, rank: int, outcome: Message) -> None:
        if type(rank) is not int or rank not in self.ranks:
            raise ValueError("this pod has no such rank")
        if outcome["state"] == "raised":
            outcome.update(symptom=bool(COMMUNICATION.search(outcome["line"])), traceback=str(outcome["traceback"]))
            self.raised_at = self.raised_at or time.monotonic()
        self.outcomes[rank] = dict(outcome, rank=rank, at=time.time())
        if len(self.outcomes) == len(self.ranks):
            self.state = "ended"

    def cancel(self) -> None:
        self.cancelled_at = time.monotonic()
        with open(f"{self._stem}.cancelled", "w"):
            pass

    def for_client(self) -> Message:
        """Return the state and the outcomes so far. Once the call has ended, its values are attached."""
        outcomes, attached = [dict(outcome, size=0) for outcome in self.outcomes.values()], []
        for outcome in outcomes if self.state != "running" else ():
            with contextlib.suppress(FileNotFoundError):
                attached.append(open(f"{self._stem}.{outcome['state']}-{outcome['rank']}", "rb"))  # noqa: SIM115
                outcome["size"] = os.fstat(attached[-1].fileno()).st_size
        return {"state": self.state, "outcomes": outcomes, "attached": attached}

    def failure(self) -> dict[str, Any]:
        """Return the first exception as a report's failure."""
        first = next(outcome for outcome in self.outcomes.values() if outcome["state"] == "raised")
        summary = f"Rank {first['rank']} raised {first['line']}"[:512]
        details = {"message": first["traceback"][-MAX_MESSAGE:], "rank": first["rank"]}
        return {"kind": "Error", "reason": "Exception", "summary": summary, **details}

    def remove_files(self) -> None:
        for suffix in ("", ".cancelled", *(f".{how}-{rank}" for how in ("returned", "raised") for rank in self.ranks)):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._stem + suffix)


def check(request: Message) -> None:
    """Raise an error for a request to start that the agent's main loop would fail on."""
    texts = [request["id"], request["name"]]
    sound = request["kind"] in (FUNCTION, PROGRAM, INSTALL) and {"attempt", "everyRank"} <= request.keys()
    if request["kind"] == PROGRAM:
        words, variables = request["words"], request["variables"]
        texts += [*words, *variables, *variables.values()]
        sound &= isinstance(words, list) and len(words) > 1 and not any("=" in name for name in variables)
    elif request["kind"] == INSTALL:
        texts += [*request["lines"], request["requirements"]]
    if not sound or any(b"\0" in os.fsencode(text) for text in texts):
        raise ValueError("the request is incomplete, or has a word or a variable that no process can be given")


def stem_of(spool: str, call_id: str) -> str:
    """Return the file of a call's arguments. The names of its other files begin with this."""
    if not call_id.isalnum():
        raise ValueError("a call's id must be letters and digits")
    return os.path.join(spool, call_id)
