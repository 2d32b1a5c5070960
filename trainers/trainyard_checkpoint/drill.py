"""The ranks' part in trainyard drill: they print a digest of their state after each step, and rank 0 kills itself."""

from __future__ import annotations

import json
import os
import signal
import time
import zlib
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist

from trainyard_checkpoint.format.manifest import part_of
from trainyard_checkpoint.state import shards
from trainyard_checkpoint.state.optimizers import parameters_of
from trainyard_checkpoint.state.parts import State

VARIABLE = "TRAINYARD_DRILL"
"""Holds JSON: the step after which rank 0 dies in the first attempt as `kill`, the seconds for which it rests
before that as `rest`, and the last step as `end`."""
PREFIX = "trainyard-drill "
WARMING_FILE, WARMING_SECONDS = "warming", 60
"""The agent keeps this file among the ranks' statuses until it could restart them warm, as it can in a longer job."""

_watched: list[Witness] = []


class Witness:
    """Follows the state that the program has given to a Checkpointer."""

    def __init__(self, state: State | None) -> None:
        self._state, self._plan = state, json.loads(os.environ[VARIABLE])
        self._loop = len(_watched)

    def resumed(self, step: int, source: str) -> None:
        """Note the restore. The digests are left to the first step, since a loader may take its state only then."""
        _say("resumed", loop=self._loop, step=step, source=source)

    def stepped(self, step: int, digests: dict[str, int] | None = None) -> None:
        _say("step", loop=self._loop, step=int(step), parts=digests or self._digests())
        if step == self._plan.get("kill") and os.environ.get("TRAINYARD_ATTEMPT") == "1" and _rank() == 0:
            warming, due = os.path.join(os.environ["TRAINYARD_NOTES"], WARMING_FILE), time.monotonic() + WARMING_SECONDS
            time.sleep(self._plan.get("rest", 0))
            while os.path.exists(warming) and time.monotonic() < due:
                time.sleep(0.05)
            _say("kill", loop=self._loop, step=int(step))
            os.kill(os.getpid(), signal.SIGKILL)
        if step >= (self._plan.get("end") or float("inf")):
            if dist.is_available() and dist.is_initialized():
                dist.barrier()
            os._exit(0)

    def _digests(self) -> dict[str, int]:
        assert self._state
        capture, adapters = self._state.capture(), self._state.adapters
        tensors: dict[str, list[torch.Tensor]] = {name: [] for name in adapters}
        for path, tensor in capture.tensors.items():
            tensors[part_of(path)].append(tensor)
        digests = {
            name: _digest(tensors[name], zlib.crc32(json.dumps(capture.nodes[name]).encode()))
            for name, adapter in adapters.items()
            if not getattr(adapter.part, "differs_between_runs", False)
        }
        return {**digests, "torch's random generator": _digest([torch.get_rng_state()])}


def witness_of(state: State) -> Witness | None:
    """Return the witness of a Checkpointer's state, or None outside a drill."""
    if VARIABLE not in os.environ:
        return None
    _watched.append(Witness(state))
    return _watched[-1]


class PlainProgram:
    """Follows the first optimizer of a program that has no Checkpointer. Its steps count from each attempt's start."""

    def __init__(self) -> None:
        self._optimizer: Any = None
        self._steps = 0

    def before(self, optimizer: Any) -> None:
        if self._optimizer is None and not _watched:
            self._optimizer = optimizer
            _say("began", weights=_digest(parameters_of(optimizer)))

    def after(self, optimizer: Any) -> None:
        if optimizer is self._optimizer and not _watched:
            self._steps += 1
            states = (optimizer.state.get(parameter, {}) for parameter in parameters_of(optimizer))
            moments = (state[name] for state in states for name in sorted(state) if torch.is_tensor(state[name]))
            digests = {"weights": _digest(parameters_of(optimizer)), "optimizer": _digest(moments)}
            Witness(None).stepped(self._steps, digests)


plain = PlainProgram()
"""The agent calls this before and after each optimizer's step."""


def _digest(tensors: Iterable[torch.Tensor], start: int = 0) -> int:
    for tensor in tensors:
        for shard in shards.local_shards("", tensor):
            for piece in shards.split(shard):
                data = piece.data.cpu().contiguous()
                start = zlib.crc32(shards.memory(data), start)
    return start


def _rank() -> int:
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else int(os.environ.get("RANK", 0))


def _say(event: str, **fields: object) -> None:
    attempt = int(os.environ.get("TRAINYARD_ATTEMPT", 1))
    line = json.dumps({"event": event, "attempt": attempt, "rank": _rank(), "time": time.time(), **fields})
    os.write(1, f"\n{PREFIX}{line}\n".encode())
