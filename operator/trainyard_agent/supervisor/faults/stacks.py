"""Collects the Python stack of each rank, when an attempt hangs or a user asks.

faulthandler writes from inside the signal handler, so it also answers for a rank that is blocked in native code.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Mapping
from typing import Any

from trainyard_agent import processes
from trainyard_agent.in_rank import status_file
from trainyard_agent.logs import relay
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.logs.sinks import Output

ANSWER_SECONDS = 2.0
MAX_BYTES = 256 * 1024
MAX_PLACE = 200
FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
LIBRARY_CODE = re.compile(r"/torch/|/trainyard_agent/|^<frozen |/lib/python3\.\d+/(?!(site|dist)-packages/)")
COMMUNICATING = re.compile(r"/torch/(distributed|autograd|nn/parallel)/")  # gradients are reduced during backward


def place(dump: str) -> dict[str, Any]:
    """Return where the main thread stands: its innermost frame in the program's own code. A dump lists it last."""
    frames = FRAME.findall(dump.strip().rpartition("\n\n")[2])
    if not frames:
        return {"place": "an unknown place, as it did not answer"}
    own = next((frame for frame in frames if not LIBRARY_CODE.search(frame[0])), frames[0])
    inside = "" if own is frames[0] else f", inside {frames[0][2]}"
    return {
        "place": f"{os.path.basename(own[0])}:{own[1]} in {own[2]}{inside}"[:MAX_PLACE],
        "communicating": bool(COMMUNICATING.search(frames[0][0])),
    }


class Inspection:
    def __init__(self, folder: str, known: Mapping[int, dict[str, Any]], redactor: Redactor, hung: bool = True) -> None:
        """Signal the first process of each rank that has a status file, and therefore has the handler.

        A rank that has raised an exception is left to exit. A rank that its launcher ended has written its stacks.
        Only a hung attempt's stacks go to the log. Others are returned whole, and leave no trace.
        """
        self._folder, self._redactor, self._hung = folder, redactor, hung
        alive = [pid for pid in processes.descendants() if pid in known and "raisedAt" not in known[pid]]
        ended = [pid for pid in known if hung and pid not in alive and self._read(pid)]
        self._pids = {known[pid]["rank"]: pid for pid in reversed(alive + ended)}
        self._pids.pop(status_file.NO_RANK, None)
        self._frozen = set(filter(processes.is_frozen, self._pids.values()))
        self._deadline = time.monotonic() + ANSWER_SECONDS
        self._dumps: dict[int, str] = {}
        self.stacks: list[dict[str, Any]] | None = None
        for pid in set(self._pids.values()).difference(self._frozen, ended):
            processes.send(pid, status_file.STACKS_SIGNAL)

    def poll(self) -> None:
        """Read the dumps, and set `stacks` once all have stopped growing or the time is up."""
        if self.stacks is not None:
            return
        before, self._dumps = self._dumps, {pid: self._read(pid) for pid in self._pids.values()}
        answered = all(dump or pid in self._frozen for pid, dump in self._dumps.items())
        if (answered and before == self._dumps) or time.monotonic() >= self._deadline:
            self.stacks = [self._tell(rank, pid) for rank, pid in sorted(self._pids.items())][:256]

    def _read(self, pid: int) -> str:
        try:
            with open(os.path.join(self._folder, f"{pid}.stacks"), errors="replace") as file:
                return self._redactor.text(file.read(MAX_BYTES))
        except OSError:
            return ""

    def _tell(self, rank: int, pid: int) -> dict[str, Any]:
        frozen = pid in self._frozen
        stack = {"place": "stopped by a signal", "frozen": True} if frozen else place(self._dumps[pid])
        if not self._hung:
            with contextlib.suppress(OSError):
                os.truncate(os.path.join(self._folder, f"{pid}.stacks"), 0)
            return dict(stack, rank=rank, dump=self._dumps[pid])
        relay.say(f"The step has stopped moving. Rank {rank}: {stack['place']}")
        if self._dumps[pid]:
            relay.post(Output(self._dumps[pid].rstrip().encode() + b"\n", rank=rank))
        return dict(stack, rank=rank)
