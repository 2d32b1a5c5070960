"""Writing one part of a checkpoint to a file that opens without Trainyard."""

from __future__ import annotations

import os
import pickle
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.reading import loading
from trainyard_checkpoint.storage.folder import PARTIAL, LocalPath


def export(uri: str | os.PathLike[str], file: Path, part: str = "model", step: int | None = None) -> int:
    """Write a part to a file, and return its step. A .safetensors file gets that format, any other torch.save's.

    The file appears whole or not at all. A draft is created before the checkpoint is read, so that a wrong path costs
    no download.
    """
    with LocalPath(file).explained("write"), tempfile.TemporaryDirectory(prefix=PARTIAL, dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.touch()
        mode = draft.stat().st_mode
        loaded = loading.read(uri, [part], step)
        write = _write_safetensors if file.suffix == ".safetensors" else _write_torch
        write(loaded.parts[part], part, loaded.step, draft)
        draft.chmod(mode)  # safetensors makes its file private
        draft.replace(file)
    return loaded.step


def _write_safetensors(state: Any, part: str, step: int, file: Path) -> None:
    """Write a dict of tensors. Tied weights are written under each of their names, as load_state_dict expects."""
    from safetensors import SafetensorError
    from safetensors.torch import save_file

    if not isinstance(state, Mapping):
        raise _unfit(f"{part} is not a dict")
    for key, value in state.items():
        if not (isinstance(key, str) and isinstance(value, torch.Tensor)):
            raise _unfit(f"{part}/{key} is not a tensor with a name")
    try:
        save_file(dict(state), file, metadata={"format": "pt", "step": str(step)})
    except (KeyError, SafetensorError) as error:  # the first is for a type that it lacks
        raise JobError(errors.NOT_EXPORTED, f"safetensors could not write {part}: {error}") from None


def _write_torch(state: Any, part: str, step: int, file: Path) -> None:
    with file.open("wb") as stream:
        torch.save(state, stream)
    try:
        torch.load(file, weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        message = f"{part} holds values that torch.load refuses with weights_only, such as paths or NumPy arrays"
        raise JobError(errors.NOT_EXPORTED, f"{message}. Read it with trainyard_checkpoint.load") from None


def _unfit(problem: str) -> JobError:
    return JobError(errors.NOT_EXPORTED, f"{problem}, and safetensors holds nothing else. Export to a .pt file")
