"""Prepared ratings in Ray's object store."""

from dataclasses import dataclass
from typing import Any

import ray

from trainyard_trainers.movielens.ratings.rows import Ratings

FETCH_SECONDS = 120
"""A lost block may wait for ever to be made again. After this long, the run starts over from its checkpoint."""


@dataclass(frozen=True)
class Blocks:
    """The training rows, then the validation rows."""

    references: list[Any]
    sizes: list[int]

    def read(self, rows: range) -> Ratings:
        parts, first = [], 0
        for reference, size in zip(self.references, self.sizes, strict=True):
            start, stop = max(rows.start, first), min(rows.stop, first + size)
            if start < stop:
                block = ray.get(reference, timeout=FETCH_SECONDS).slice(start - first, stop - start)
                parts.append(Ratings(*(block[name].to_numpy() for name in Ratings._fields)))
            first += size
        return Ratings.joined(parts)
