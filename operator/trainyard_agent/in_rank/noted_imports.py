"""Imports in the warm parent what a cold rank has noted, as far as that cannot change what the program does."""

from __future__ import annotations

import contextlib
import importlib
import os
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from trainyard_agent.in_rank import import_notes

OF_ONE_RANK = frozenset(
    """LOCAL_RANK MASTER_ADDR MASTER_PORT PET_MASTER_ADDR PET_MASTER_PORT RANK ROLE_RANK TORCHELASTIC_RESTART_COUNT
    TRAINYARD_ATTEMPT TRAINYARD_RESUME_FROM""".split()  # noqa: SIM905
)
OF_PLACEMENT = frozenset(
    """GROUP_RANK GROUP_WORLD_SIZE NNODES NODE_RANK PET_NNODES PET_NODE_RANK ROLE_WORLD_SIZE TRAINYARD_COPIES
    WORLD_SIZE""".split()  # noqa: SIM905
)
"""In a job that is elastic or has spares, these too are given only to the forked rank."""
RANK_READERS = {
    "lightning.fabric.utilities.rank_zero": "RANK",
    "lightning_fabric.utilities.rank_zero": "RANK",
    "torchmetrics.utilities.prints": "LOCAL_RANK",
}
"""These modules read a rank when they are imported, and `refresh_rank` gives them the forked rank's."""
NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
"""With this variable, asking whether there is a GPU does not initialise CUDA."""


def import_all(notes: Sequence[dict[str, Any]], hazard: Callable[[], object]) -> int | None:
    """Import the noted modules in turn. Return None, or the number of the first that has made this process unfit."""
    os.environ.setdefault(NVML_CHECK, "1")
    before = dict(os.environ)
    for number, note in enumerate(notes):
        ours, theirs = import_notes.changes(before), note["variables"]
        changed = {name for name in ours.keys() | theirs.keys() if ours.get(name, "") != theirs.get(name, "")}
        changed = set() if note.get("proven") else changed - {NVML_CHECK}
        if note["module"] not in sys.modules and (not _import(note, changed) or hazard()):
            return number
    if "boto3" in sys.modules and (storage := sys.modules.get("trainyard_checkpoint.storage.s3_client")):
        storage.preload()
    return None


def proven(modules: str) -> list[dict[str, Any]]:
    """Return notes for the modules that another pod's warm parent has found safe to import."""
    names = (name for name in modules.split() if name.partition(".")[0] in import_notes.HEAVY)
    return [{"module": name, "variables": {}, "disturbed": False, "seeded": False, "proven": True} for name in names]


def refresh_rank() -> None:
    for name, variable in RANK_READERS.items():
        if decorator := getattr(sys.modules.get(name), "rank_zero_only", None):
            decorator.rank = int(os.environ.get(variable, 0))


def _import(note: dict[str, Any], changed: set[str]) -> bool:
    """Import a module unless it is better left to the rank. Return False if its import turns out to differ here.

    Native code reads variables unseen. So once the program has changed any, no further package is loaded, and a module
    of a loaded package counts only if it reads none of them.
    """
    module, loaded, careful = note["module"], import_notes.HEAVY & sys.modules.keys(), changed or note["disturbed"]
    if careful and module.partition(".")[0] not in loaded:
        return True
    generator = random.getstate()
    with _variables_read() as read:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            return bool(error.name == module)
        except (Exception, SystemExit):
            return False
    spread = careful and import_notes.HEAVY & sys.modules.keys() != loaded
    drew = note["seeded"] and random.getstate() != generator
    return not (spread or drew or read & (changed | OF_ONE_RANK | (OF_PLACEMENT - os.environ.keys())))


@contextlib.contextmanager
def _variables_read() -> Iterator[set[str]]:
    """Collect the names that are looked up in os.environ. Copying all variables, as for a child process, is no read."""
    read: set[str] = set()
    plain = type(os.environ)

    class Watched(plain):  # type: ignore[valid-type, misc]
        def __getitem__(self, name: str) -> str:
            frame = sys._getframe(1)
            while frame.f_back and frame.f_code.co_name in ("get", "getenv", "__contains__", "setdefault"):
                frame = frame.f_back
            if frame.f_code.co_name not in ("__iter__", "copy") and frame.f_globals.get("__name__") not in RANK_READERS:
                read.add(name)
            return super().__getitem__(name)  # type: ignore[no-any-return]

    os.environ.__class__ = Watched
    try:
        yield read
    finally:
        os.environ.__class__ = plain
