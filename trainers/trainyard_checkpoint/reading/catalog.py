"""Finding the checkpoints of a location, with read rights only, while a job may save there. This needs no torch."""

from __future__ import annotations

import os
import re
from collections import Counter
from math import prod
from typing import NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import fence_for
from trainyard_checkpoint.fencing.store import rebuilt_head
from trainyard_checkpoint.format.manifest import Manifest, part_of
from trainyard_checkpoint.format.naming import FOLDER, NAME, step_of
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import NOT_FOUND

READ_TRIES = 5
"""How often a reader starts again because the checkpoint that it was reading has been pruned."""


class Summary(NamedTuple):
    """One row of `trainyard checkpoints`. If the checkpoint cannot be read, `problem` says why."""

    step: int | None
    uri: str
    job: str = ""
    ranks: int | None = None
    bytes: int | None = None
    parts: dict[str, int] | None = None
    """The bytes of each part's tensors."""
    problem: str | None = None


class Catalog:
    """The committed checkpoints under a job's checkpoint.uri, or the one checkpoint that a URI names."""

    def __init__(self, uri: str | os.PathLike[str]) -> None:
        self.location = locate(uri)

    def folders(self) -> dict[str, Location]:
        """Return each checkpoint's folder by its name, the newest first. Raise DataNotFound if there is none."""
        if NAME.fullmatch(name := self.location.uri.rpartition("/")[2]):
            found = {name: self.location} if self.location.names() else {}
        else:
            folder = self.location / FOLDER
            head = fence_for(folder).read() or rebuilt_head(folder)
            found = {name: folder / name for name in head.checkpoints}
        if not found:
            message = f"{self.location} holds no checkpoint. Give a job's checkpoint.uri, once the job has saved"
            raise JobError(NOT_FOUND, message)
        return found

    def summaries(self) -> list[Summary]:
        """Describe each checkpoint from its manifest, the newest first. One that is pruned meanwhile is left out."""
        for _ in range(READ_TRIES):
            found = {name: _summary(name, folder) for name, folder in self.folders().items()}
            listed = self.folders()
            if kept := [summary for name, summary in found.items() if name in listed or not summary.problem]:
                return kept
        raise errors.outpaced(self.location, READ_TRIES)


def _summary(name: str, folder: Location) -> Summary:
    try:
        manifest = Manifest.read(folder)
    except JobError as error:
        if error.reason not in (errors.DAMAGED, errors.TOO_NEW):
            raise
        return Summary(step_of(name), folder.uri, problem=error.message)
    sizes: Counter[str] = Counter()
    for piece in manifest.pieces:
        if facts := manifest.tensors.get(piece.path):
            sizes[part_of(piece.path)] += prod(piece.sizes) * _item_bytes(facts["dtype"])
    parts = {part: sizes[part] for part in manifest.trees()}
    return Summary(manifest.step, folder.uri, manifest.job, manifest.ranks, sum(sizes.values()), parts)


def _item_bytes(dtype: str) -> int:
    """Return the bytes of one element. The first number in a type's name is its bits; the least is one byte."""
    bits = re.search(r"\d+", dtype)
    return max(1, int(bits[0]) // 8) if bits else 1
