"""What must be known of all the ratings before any can be indexed: their ids, their number and their mean."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainyard_trainers.movielens.ratings.rows import Ids, Piece, Ratings
from trainyard_trainers.movielens.ratings.split import is_held_out, sort_keys

UNKNOWN = -1


class Statistics(NamedTuple):
    users: Ids = np.empty(0, np.int64)
    """The sorted ids. The users, the movies, the total and the checksum cover only the training rows."""
    movies: Ids = np.empty(0, np.int64)
    rows: int = 0
    eval_rows: int = 0
    total: float = 0
    checksum: int = 0

    @classmethod
    def merged(cls, parts: Iterable["Statistics"]) -> "Statistics":
        whole = cls()
        for part in parts:
            whole = cls(
                distinct(whole.users, part.users),
                distinct(whole.movies, part.movies),
                whole.rows + part.rows,
                whole.eval_rows + part.eval_rows,
                whole.total + part.total,
                (whole.checksum + part.checksum) % 2**64,
            )
        return whole


class Task(NamedTuple):
    """One piece of a file, with the settings that split and shuffle its rows."""

    piece: Piece
    eval_share: float
    """The share of rows to hold out. It is 0 or 1 for files that are split already."""
    seed: int

    def statistics(self) -> Statistics:
        ratings, held_out = self._read()
        training = ratings.take(~held_out)
        return Statistics(
            distinct(training.users),
            distinct(training.movies),
            len(training.values),
            int(held_out.sum()),
            float(training.values.sum(dtype=np.float64)),
            int(sort_keys(training, held_out[~held_out], self.seed).view(np.uint64).sum()),
        )

    def indexed(self, statistics: Statistics) -> tuple[Ratings, NDArray[np.int64]]:
        """Return the rows, with each id replaced by its place in the id map, and their sort keys."""
        ratings, held_out = self._read()
        users, movies = places(ratings.users, statistics.users), places(ratings.movies, statistics.movies)
        return Ratings(users, movies, ratings.values), sort_keys(ratings, held_out, self.seed)

    def _read(self) -> tuple[Ratings, NDArray[np.bool_]]:
        ratings = self.piece.read()
        return ratings, is_held_out(ratings, self.eval_share, self.seed)


def distinct(*ids: Ids) -> Ids:
    """Return the sorted distinct ids. np.unique hashes, which takes several times as long."""
    joined = np.sort(np.concatenate(ids))
    return np.concatenate([joined[:1], joined[1:][joined[1:] != joined[:-1]]])


def places(ids: Ids, known: Ids) -> Ids:
    """Return each id's place among the sorted `known`, or UNKNOWN."""
    found = np.searchsorted(known, ids).clip(max=len(known) - 1)
    return np.where(known[found] == ids, found, UNKNOWN)
