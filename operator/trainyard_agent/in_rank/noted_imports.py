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
RANK_READERS = ("lightning.fabric.utilities.rank_zero", "lightning_fabric.utilities.rank_zero")
"""These read the rank when they are imported, and `refresh_rank` has them read it again."""
NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
"""With this variable, asking whether there is a GPU does not initialise CUDA."""


def import_all(notes: Sequence[dict[str, Any]], hazard: Callable[[], object]) -> int | None:
    """Import the noted modules in turn. Return None, or the number of the first that has made this process unfit."""
    added = NVML_CHECK not in os.environ
    os.environ.setdefault(NVML_CHECK, "1")
    before = dict(os.environ)
    for number, note in enumerate(notes):
        ours, theirs = import_notes.changes(before), note["variables"]
        changed = {name for name in ours.keys() | theirs.keys() if ours.get(name, "") != theirs.get(name, "")}
        if note["module"] not in sys.modules and (not _import(note["module"], changed, note["disturbed"]) or hazard()):
            return number
    if storage := sys.modules.get("trainyard_checkpoint.storage.s3_client"):
        storage.preload()
    if added:
        del os.environ[NVML_CHECK]
    return None


def refresh_rank() -> None:
    for module in filter(None, map(sys.modules.get, RANK_READERS)):
        module.rank_zero_only.rank = module._get_rank() or 0


def _import(module: str, changed: set[str], disturbed: bool) -> bool:
    """Import a module unless it is better left to the rank. Return False if its import turns out to differ here.

    Native code reads variables unseen. So once the program has changed any, no further package is loaded, and a module
    of a loaded package counts only if it reads none of them.
    """
    loaded, careful = import_notes.HEAVY & sys.modules.keys(), bool(changed or disturbed)
    if careful and module.partition(".")[0] not in loaded:
        return True
    generator = random.getstate()
    with _variables_read() as read:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            return error.name == module
        except (Exception, SystemExit):
            return False
    spread = careful and import_notes.HEAVY & sys.modules.keys() != loaded
    return not (spread or read & (changed | OF_ONE_RANK) or random.getstate() != generator)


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
