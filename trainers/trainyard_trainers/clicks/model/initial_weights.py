"""Starting from HugeCTR's model files. Each rank reads them for itself, and keeps the vectors of its own tables."""

import re
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import INVALID_DATA, NOT_FOUND
from trainyard_trainers.clicks.model.files import ModelFiles
from trainyard_trainers.clicks.model.tables import Tables

DENSE_NAME = re.compile(r"(?P<prefix>.*)(?<!_opt)_dense_(?P<step>0|[1-9][0-9]*)\.model")


def find_model_files(address: str) -> ModelFiles:
    """Return the model that a dense file's address names, or the model of the highest step in a folder."""
    parent, slash, name = address.rpartition("/")
    if found := DENSE_NAME.fullmatch(name):
        return ModelFiles(locate(parent + slash or "."), found["prefix"], int(found["step"]))
    folder = locate(address)
    matches = filter(None, map(DENSE_NAME.fullmatch, folder.names()))
    models = [ModelFiles(folder, found["prefix"], int(found["step"])) for found in matches]
    advice = "Set initialWeights to a file whose name ends in _dense_<step>.model"
    if not models:
        raise JobError(NOT_FOUND, f"{folder} is neither a dense model file nor a folder with one. {advice}")
    if len({files.prefix for files in models}) > 1:
        raise JobError(INVALID_DATA, f"{folder} holds models with different prefixes. {advice}")
    return max(models, key=lambda files: files.step)


def load_dense(file: Location, network: torch.nn.Module) -> None:
    weights = list(network.parameters())
    counts = [weight.numel() for weight in weights]
    if (size := file.size()) != 4 * sum(counts):
        problem = f"it has {size:,} bytes, but this network's {sum(counts):,} parameters take {4 * sum(counts):,}"
        raise _invalid(file, problem)
    values = torch.from_numpy(_finite(file, _read(file, "<f4", 0, sum(counts))))
    for weight, part in zip(weights, values.split_with_sizes(counts), strict=True):
        weight.detach().copy_(part.view_as(weight))


def load_tables(files: ModelFiles, tables: Tables) -> int:
    """Load the vectors of this rank's tables, and return the number of keys in the file.

    Keys may come in any order, and rows with no key stay as they are.
    """
    count, width = _count_keys(files, tables.width), tables.width
    offsets = np.array(tables.offsets)
    seen = {slot: np.zeros(len(table), bool) for slot, table in tables.local.items()}
    for chunk in tables.chunks(count):
        keys = _read(files.keys, "<i8", chunk.start, chunk.stop)
        if len(beyond := keys[(keys < 0) | (keys >= offsets[-1])]):
            raise _invalid(files.keys, f"it has key {beyond[0]}, but slotSizes add up to {offsets[-1]:,}")
        slots = offsets.searchsorted(keys, side="right") - 1
        if not (mine := [slot for slot in seen if slot in slots]):
            continue
        values = _read(files.vectors, "<f4", chunk.start * width, chunk.stop * width)
        vectors = _finite(files.vectors, values).reshape(-1, width)
        for slot in mine:
            rows, table = keys[slots == slot] - offsets[slot], tables.local[slot]
            distinct, times = np.unique(rows, return_counts=True)
            if len(repeated := distinct[(times > 1) | seen[slot][distinct]]):
                raise _invalid(files.keys, f"it has key {repeated[0] + offsets[slot]} more than once")
            seen[slot][rows] = True
            table[torch.from_numpy(rows)] = torch.from_numpy(vectors[slots == slot]).to(table.device)
    return count


def _count_keys(files: ModelFiles, width: int) -> int:
    count, rest = divmod(size := files.keys.size(), 8)
    if rest or not count:
        raise _invalid(files.keys, f"its {size:,} bytes are not a list of 64-bit keys")
    if (size := files.vectors.size()) != (wanted := 4 * width * count):
        problem = f"it has {size:,} bytes, but {count:,} keys with an embeddingWidth of {width} take {wanted:,}"
        raise _invalid(files.vectors, problem)
    return count


def _read(file: Location, kind: str, start: int, stop: int) -> NDArray[Any]:
    item = np.dtype(kind).itemsize
    content = file.read(start * item, (stop - start) * item)
    if len(content) != (stop - start) * item:
        raise _invalid(file, "it was cut short while it was read")
    return np.frombuffer(bytearray(content), kind)


def _finite(file: Location, values: NDArray[np.float32]) -> NDArray[np.float32]:
    if not np.isfinite(values).all():
        raise _invalid(file, "it holds values that are not finite")
    return values


def _invalid(file: Location, problem: str) -> JobError:
    advice = "Set initialWeights to a whole model that was trained with the same slots and layers"
    return JobError(INVALID_DATA, f"{file}: {problem}. {advice}")
