"""Notes which well-known heavy modules a cold rank imports, and what the program had changed by then.

The warm parent later imports the same modules, as far as noted_imports.py finds that safe.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import json
import os
import random
import sys
import threading
import zlib
from collections.abc import Mapping
from typing import Any

from trainyard_agent.in_rank import status_file

SWITCH_VARIABLE, FILE = "TRAINYARD_NOTE_IMPORTS", "imports"
MAX_NOTES = 500
OF_A_CALL = {"TRAINYARD_CALL", "TRAINYARD_CALL_TRY"}
OURS = ("trainyard_checkpoint",)
HEAVY = frozenset(
    """accelerate boto3 botocore datasets diffusers lightning lightning_fabric numpy pandas peft pyarrow
    pytorch_lightning scipy sklearn timm torch torchaudio torchdata torchmetrics torchvision
    trainyard_checkpoint transformers trl""".split()  # noqa: SIM905
)
BYSTANDERS = frozenset(
    """PIL click dotenv einops evaluate filelock fire fsspec h5py huggingface_hub hydra jsonargparse loguru matplotlib
    omegaconf packaging psutil pydantic regex requests rich safetensors sentencepiece tensorboard tiktoken tokenizers
    tqdm trainyard_agent typer typing_extensions tyro wandb yaml""".split()  # noqa: SIM905
)
"""Packages that may come before or after the heavy ones. Any other could be one that must come first, to patch them."""


def changes(before: Mapping[str, str]) -> dict[str, int | None]:
    """Return a checksum of each variable that differs from `before`, since a value may be a secret."""
    now = dict(os.environ)
    names = (name for name in (now.keys() | before.keys()) - OF_A_CALL if now.get(name) != before.get(name))
    return {name: zlib.crc32(os.fsencode(now[name])) if name in now else None for name in names}


def install() -> None:
    if os.environ.pop(SWITCH_VARIABLE, None):
        sys.meta_path.insert(0, _Onlooker(os.path.join(os.environ[status_file.FOLDER_VARIABLE], FILE)))


def _is_installed(package: str) -> bool:
    """Return whether a name stands for an installed package, and not for the program's own or the standard library."""
    spec = getattr(sys.modules.get(package), "__spec__", None) or importlib.machinery.PathFinder.find_spec(package)
    return package in OURS or bool(spec and "-packages/" in (spec.origin or ""))


class _Onlooker:
    """A finder that finds nothing. It adds no frame to an import, so tracebacks and warnings stay as they are."""

    def __init__(self, file: str) -> None:
        self._file, self._process = file, os.getpid()
        self._environment, self._path, self._folder = dict(os.environ), list(sys.path), os.getcwd()
        self._last, self._count = "", 0
        self._generator, self._after_stranger = random.getstate(), False

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        within_last = getattr(getattr(sys.modules.get(self._last), "__spec__", None), "_initializing", False)
        if within_last or self._count >= MAX_NOTES or os.getpid() != self._process:
            return
        with contextlib.suppress(OSError, ValueError):
            imports = sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"  # and does not merely look
            package = name.partition(".")[0]
            if imports and package not in BYSTANDERS and _is_installed(package):
                if package not in HEAVY:
                    self._after_stranger = True
                elif threading.current_thread() is threading.main_thread():
                    self._note(name)

    def _note(self, name: str) -> None:
        path = sys.path[: len(self._path)] if self._count else sys.path  # torch itself appends a folder
        moved = path != self._path or os.getcwd() != self._folder
        note = {"module": name, "variables": changes(self._environment), "disturbed": moved or self._after_stranger}
        note["seeded"] = random.getstate() != self._generator  # if so, an import that draws a number matters
        self._last, self._count = name, self._count + 1
        with open(self._file, "a") as file:
            file.write(json.dumps(note) + "\n")
