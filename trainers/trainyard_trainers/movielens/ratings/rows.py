"""Ratings in memory, the pieces that they are read in, and the names of their columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_DATA

COLUMNS = ("userId", "movieId", "rating")

Ids = NDArray[np.int64]


class Ratings(NamedTuple):
    users: Ids
    movies: Ids
    values: NDArray[np.float32]

    @classmethod
    def joined(cls, parts: Sequence["Ratings"]) -> "Ratings":
        nothing = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, rows: slice | NDArray[np.int64] | NDArray[np.bool_]) -> "Ratings":
        return Ratings(self.users[rows], self.movies[rows], self.values[rows])


class Piece(Protocol):
    """A part of a file that one task reads."""

    def read(self) -> Ratings: ...


def plain(name: str) -> str:
    """Return a name without letter case, spaces and punctuation, which do not tell two columns apart."""
    return re.sub(r"[\W_]", "", name).casefold()


def find_columns(names: Sequence[str], file: object) -> list[int]:
    """Return the places of COLUMNS among `names`."""
    found = [plain(name) for name in names]
    for column in COLUMNS:
        if (count := found.count(plain(column))) != 1:
            problem = f"{count} columns named {column}" if count else f"no column {column}"
            advice = f"It needs one each of {', '.join(COLUMNS)}"
            raise invalid(f"{file} has {problem}: its columns are {shown(names)}. {advice}")
    return [found.index(plain(column)) for column in COLUMNS]


def shown(names: Sequence[str]) -> str:
    """Quote the first names for a message."""
    return ", ".join(repr(name[:30]) for name in names[:12])


def invalid(message: str) -> JobError:
    return JobError(INVALID_DATA, message)
