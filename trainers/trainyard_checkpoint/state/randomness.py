"""One rank's random generators: Python's, torch's, its GPU's and, if it is in use, NumPy's global one."""

from __future__ import annotations

import importlib
import json
import random
import sys

import torch

from trainyard_checkpoint import errors
from trainyard_checkpoint.state import shards, tree


def path_of(rank: int) -> str:
    """Return the path of a rank's random state. No part's path starts with a slash, so none can clash with it."""
    return f"/random/{rank}"


def capture() -> torch.Tensor:
    """Return the generators' states, as JSON in a tensor of bytes."""
    states: dict[str, object] = {"python": random.getstate(), "torch": _bytes(torch.get_rng_state())}
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call, unused-ignore]
        states["cuda"] = _bytes(torch.cuda.get_rng_state())
    if "numpy.random" in sys.modules:
        states["numpy"] = sys.modules["numpy.random"].get_state()
    return _tensor(json.dumps(tree.encode(states, "", {})).encode())


def restore(saved: torch.Tensor, folder: object) -> None:
    """Set the generators to the states that `capture` returned."""
    with errors.parsing(folder, "its random state is malformed"):
        states = tree.decode(json.loads(_bytes(saved)), {})
        random.setstate(states["python"])
        torch.set_rng_state(_tensor(states["torch"]))
        if "numpy" in states:
            importlib.import_module("numpy.random").set_state(states["numpy"])
    if "cuda" in states and torch.cuda.is_available():
        torch.cuda.set_rng_state(_tensor(states["cuda"]))


def _bytes(tensor: torch.Tensor) -> bytes:
    return bytes(shards.memory(tensor))


def _tensor(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(memoryview(data)), dtype=torch.uint8)  # bytearray takes a number as a length
