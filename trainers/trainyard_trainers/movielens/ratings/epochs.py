"""An epoch's rows, in an order that does not depend on the number of workers, with two chunks in memory at most."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from trainyard_trainers.movielens.ratings.rows import Ratings

CHUNK_ROWS = 1 << 20

Reader = Callable[[range], Ratings]
"""A function that returns rows by their places in the stored order."""


class Epochs:
    """The batches of each epoch.

    The stored order is a shuffle already. Each epoch shuffles the chunks, and the rows within each chunk.
    """

    def __init__(self, read: Reader, rows: int, seed: int, chunk_rows: int = CHUNK_ROWS) -> None:
        self._read, self._rows, self._seed, self._chunk_rows = read, rows, seed, chunk_rows
        self._pool = ThreadPoolExecutor(1, "ratings")
        self._chunks: dict[tuple[int, int], Future[Ratings]] = {}

    def batch(self, epoch: int, rows: range) -> Ratings:
        parts = []
        for turn in range(rows.start // self._chunk_rows, (rows.stop - 1) // self._chunk_rows + 1):
            first = turn * self._chunk_rows
            parts.append(self._chunk(epoch, turn).take(slice(max(0, rows.start - first), rows.stop - first)))
        return Ratings.joined(parts)

    def _chunk(self, epoch: int, turn: int) -> Ratings:
        following = (epoch, turn + 1) if (turn + 1) * self._chunk_rows < self._rows else (epoch + 1, 0)
        self._chunks = {
            key: self._chunks.get(key) or self._pool.submit(self._load, *key) for key in ((epoch, turn), following)
        }
        return self._chunks[epoch, turn].result()

    def _load(self, epoch: int, turn: int) -> Ratings:
        """Read and shuffle the chunk that comes at this turn of the epoch.

        The rows form a ring, which each epoch cuts into chunks from another start. Rows thus meet other rows in each
        epoch, and the short chunk always comes last.
        """
        whole, generator = self._rows // self._chunk_rows, np.random.default_rng([self._seed, epoch])
        shift, order = int(generator.integers(self._rows)), [*generator.permutation(whole).tolist(), whole]
        length = min(self._chunk_rows, self._rows - turn * self._chunk_rows)
        start = (shift + order[turn] * self._chunk_rows) % self._rows
        spans = range(start, min(start + length, self._rows)), range(start + length - self._rows)
        chunk = Ratings.joined([self._read(span) for span in spans if span])
        return chunk.take(np.random.default_rng([self._seed, epoch, turn + 1]).permutation(length))
