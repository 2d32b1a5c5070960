"""Reading parts of a checkpoint as plain values, outside any job."""

from __future__ import annotations

import operator
import os
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.format import nodes
from trainyard_checkpoint.format.manifest import Manifest
from trainyard_checkpoint.format.naming import step_of
from trainyard_checkpoint.reading.catalog import READ_TRIES, Catalog
from trainyard_checkpoint.reading.tensors import Reader
from trainyard_checkpoint.state import tree
from trainyard_checkpoint.state.models import without_wrappers
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_checkpoint.warning import warn


class Loaded(NamedTuple):
    step: int
    parts: dict[str, Any]


def load(
    uri: str | os.PathLike[str], parts: Sequence[str] | None = ("model",), step: int | None = None
) -> dict[str, Any]:
    """Return the state of the named parts, or of all if `parts` is None, from this step's checkpoint or the newest.

    Tensors come whole and on the CPU. This needs no process group, claims nothing, and fetches no other part.
    """
    return read(uri, parts, step).parts


def read(uri: str | os.PathLike[str], parts: Sequence[str] | None, step: int | None) -> Loaded:
    """Return what `load` returns, together with the step that was read."""
    catalog = Catalog(uri)
    wanted = [parts] if isinstance(parts, str) else parts
    for _ in range(READ_TRIES):
        if loaded := _read_newest(catalog, wanted, None if step is None else operator.index(step)):
            return loaded
    raise errors.outpaced(catalog.location, READ_TRIES)


def _read_newest(catalog: Catalog, parts: Sequence[str] | None, step: int | None) -> Loaded | None:
    """Return the newest sound checkpoint's parts, or None if the job pruned it while it was being read."""
    folders, problems = catalog.folders(), []
    for name in folders:
        if step not in (None, step_of(name)):
            continue
        try:
            loaded = _read_parts(folders[name], parts)
        except JobError as error:
            if name not in catalog.folders():
                return None
            if error.reason != errors.DAMAGED:
                raise
            problems.append(error.message)
            continue
        if problems:
            warn(errors.DAMAGED, errors.going_back(loaded.step, problems))
        return loaded
    if problems:
        raise JobError(errors.DAMAGED, f"{'; '.join(problems[:3])}. Put back a copy, or read another step")
    kept = ", ".join(str(step_of(name)) for name in list(folders)[:20])
    raise JobError(NOT_FOUND, f"{catalog.location} has no checkpoint of step {step}. Choose from {kept}")


def _read_parts(folder: Location, parts: Sequence[str] | None) -> Loaded:
    manifest = Manifest.read(folder)
    trees = manifest.trees()
    if missing := [name for name in parts or () if name not in trees]:
        raise JobError(NOT_FOUND, f"{folder} has no part named {missing[0]}. Choose from {', '.join(trees)[:500]}")
    chosen = trees if parts is None else {name: trees[name] for name in parts}
    with errors.parsing(folder, errors.BAD_TREE):
        facts = {path: manifest.tensors[path] for node in chosen.values() for path in nodes.paths(node)}
    reader = Reader(manifest, folder)
    tensors = {path: reader.empty(path) for path in facts}
    reader.fill(tensors)
    with errors.parsing(folder, errors.BAD_TREE):
        return Loaded(manifest.step, {name: _uncompiled(tree.decode(node, tensors)) for name, node in chosen.items()})


def _uncompiled(state: Any) -> Any:
    """Return a model's state dict without the names of wrappers, which format 1 kept in its keys."""
    if not hasattr(state, "_metadata"):
        return state
    plain = OrderedDict((without_wrappers(key), value) for key, value in state.items())
    vars(plain)["_metadata"] = {without_wrappers(name): version for name, version in state._metadata.items()}
    return plain
