"""Which ratings are held out, and the order that all are stored in. Both follow from the seed and the row alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainyard_trainers.loop.hashing import mixed
from trainyard_trainers.movielens.ratings.rows import Ratings

KEYS = 1 << 62
"""Training rows have keys below this, and validation rows from it up to twice as much."""


def is_held_out(ratings: Ratings, share: float, seed: int) -> NDArray[np.bool_]:
    """Return which ratings are held out.

    The user and the movie decide, so a pair that is rated twice is never on both sides.
    """
    return _hash(seed, ratings.users, ratings.movies) >> np.uint64(11) < np.uint64(share * 2**53)


def sort_keys(ratings: Ratings, held_out: NDArray[np.bool_], seed: int) -> NDArray[np.int64]:
    """Return keys by which sorting shuffles the rows, in the same way however they were divided into files."""
    hashes = _hash(seed, ratings.users, ratings.movies, ratings.values.view(np.int32))
    return (hashes >> np.uint64(2)).astype(np.int64) + held_out * np.int64(KEYS)


def _hash(seed: int, *columns: NDArray[Any]) -> NDArray[np.uint64]:
    state = _mix(np.array([seed], np.uint64))
    for column in columns:
        state = _mix(state ^ column.astype(np.uint64))
    return state


def _mix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Take one step of SplitMix64."""
    return mixed(state + np.uint64(0x9E3779B97F4A7C15))
