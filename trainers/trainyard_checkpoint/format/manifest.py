"""The file that says what a checkpoint holds, where each piece of it lies, and whose it is."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from trainyard_checkpoint import errors
from trainyard_checkpoint.format import documents
from trainyard_checkpoint.format.documents import Check, dict_of, is_count, is_text, list_of
from trainyard_checkpoint.storage import Location

MANIFEST = "manifest.json"
MAX_SHAPE_BITS = 58
"""With more elements than two to this power, a tensor's length in bytes could overflow in torch."""


class Piece(NamedTuple):
    """A rectangular block of a tensor, stored row by row from byte `start` of a rank's file."""

    path: str
    offsets: list[int]
    sizes: list[int]
    rank: int
    start: int
    crc32: int


class Manifest(NamedTuple):
    """The content of a checkpoint's manifest.json."""

    step: int
    ranks: int
    job: str
    uid: str
    outline: dict[str, str]
    """What identifies the model: its parts, the kinds of its optimizers, and its weights' shapes."""
    fingerprint: dict[str, Any]
    tree: Any
    tensors: dict[str, dict[str, Any]]
    """The `dtype` and the whole `shape`, by path."""
    pieces: list[Piece]
    rank_trees: dict[str, dict[str, Any]]
    """By rank and then by part, the trees that differ from the common one."""
    differing: list[str]
    """The parts in which ranks differ by more than a model's buffers."""

    def trees(self) -> dict[str, Any]:
        """Return the common tree of each part, by the part's name."""
        return dict(self.tree["dict"])

    def write(self, folder: Location) -> None:
        (folder / MANIFEST).write(documents.seal(self._asdict()))

    @classmethod
    def read(cls, folder: Location) -> Manifest:
        file = folder / MANIFEST
        with errors.required(file):
            content = documents.unseal(file.read(), file, FIELDS, {"rank_trees": {}, "differing": []})
        return cls(**{**content, "pieces": [Piece(*piece) for piece in content["pieces"]]})


def _is_shape(sizes: Any) -> bool:
    return bool(list_of(is_count)(sizes)) and sum(math.log2(size or 1) for size in sizes) <= MAX_SHAPE_BITS


def _is_piece(fields: Any) -> bool:
    path, offsets, sizes, rank, start, crc32 = fields
    numbers = [*offsets, rank, start, crc32]
    return is_text(path) and _is_shape(sizes) and len(offsets) == len(sizes) and all(map(is_count, numbers))


FIELDS: dict[str, Check] = {
    "step": is_count,
    "ranks": is_count,
    "job": is_text,
    "uid": is_text,
    "outline": dict_of(is_text),
    "fingerprint": lambda fingerprint: isinstance(fingerprint, dict),
    "tree": lambda tree: all(map(is_text, dict(tree["dict"]))),  # decoding checks the rest of the tree
    "tensors": dict_of(lambda facts: re.fullmatch(r"\w{1,40}", facts["dtype"]) and _is_shape(facts["shape"])),
    "pieces": list_of(_is_piece),
    "rank_trees": dict_of(lambda trees: isinstance(trees, dict)),
    "differing": list_of(is_text),
}


def own_path(rank: int, path: str) -> str:
    """Return where a rank's tensor is stored if it differs from the common one. No part's name starts with a slash."""
    return f"/rank/{rank}/{path}"


def part_of(path: str) -> str:
    """Return the name of the part that a stored tensor belongs to, or "" for random state."""
    return re.sub(r"^/rank/\d+/", "", path).partition("/")[0]


def rank_file(folder: Location, rank: int) -> Location:
    return folder / f"rank-{rank}.bin"
