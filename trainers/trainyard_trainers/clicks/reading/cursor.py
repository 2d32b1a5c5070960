"""Finding rows by their number, in row groups that can only be decoded from their start."""

import bisect
import itertools
from collections.abc import Iterator, Sequence

import pyarrow as pa

from trainyard_trainers.clicks.reading.blocks import block_of
from trainyard_trainers.clicks.reading.columns import Columns
from trainyard_trainers.clicks.reading.limits import Limit
from trainyard_trainers.clicks.reading.rows import Block, Rows, joined, no_rows
from trainyard_trainers.formats.parquet import Footer

BLOCK_ROWS = 32768


class Cursor:
    """A reader of rows by number, which holds one block of one row group.

    Reading forwards continues the group's stream, and reading backwards starts the group again.
    """

    def __init__(self, footers: Sequence[Footer], columns: Columns, limits: dict[str, Limit]) -> None:
        self._columns, self._limits = columns, limits
        self._groups = [(footer, group) for footer in footers for group in range(footer.metadata.num_row_groups)]
        sizes = (footer.metadata.row_group(group).num_rows for footer, group in self._groups)
        self._starts = list(itertools.accumulate(sizes, initial=0))
        self._group = -1
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._block: Block | None = None
        self._held = range(0)

    def read(self, rows: range) -> Rows:
        if not rows:
            return no_rows(len(self._columns.dense))
        if rows.step != 1 or rows.start < 0 or rows.stop > self._starts[-1]:
            raise IndexError(f"{rows} is not a run of the data's {self._starts[-1]} rows")
        parts, row = [], rows.start
        while row < rows.stop:
            if self._block is None or row not in self._held:
                self._block = None
                self._block = self._seek(row)
            stop = min(rows.stop, self._held.stop)
            parts.append(self._block.cut(row - self._held.start, stop - self._held.start))
            row = stop
        return joined(parts, len(self._columns.categorical))

    def _seek(self, row: int) -> Block:
        group = bisect.bisect_right(self._starts, row) - 1
        footer, number = self._groups[group]
        if group != self._group or row < self._held.start:
            self._group, self._held = group, range(self._starts[group], self._starts[group])
            self._batches = footer.batches(number, self._columns.names, BLOCK_ROWS)
        while True:  # a group that ends early raises
            batch = next(self._batches)
            self._held = range(self._held.stop, self._held.stop + batch.num_rows)
            if row in self._held:
                return block_of(batch, footer.file, self._columns, self._limits)
