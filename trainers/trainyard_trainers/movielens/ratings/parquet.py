"""Ratings in Parquet, a few row groups at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from trainyard_checkpoint.storage import Location
from trainyard_trainers.formats.parquet import Footer
from trainyard_trainers.movielens.ratings.rows import COLUMNS, Ratings, find_columns, invalid

PIECE_ROWS = 1 << 20
TYPES = (pa.int64(), pa.int64(), pa.float32())


@dataclass(frozen=True)
class RowGroups:
    file: Location
    names: list[str]
    """The names of the user's, the movie's and the rating's column, as the file spells them."""
    groups: range
    first_row: int

    def read(self) -> Ratings:
        footer, parts, row = Footer.read(self.file), [], self.first_row
        for group in self.groups:
            for batch in footer.batches(group, self.names, PIECE_ROWS):
                parts.append(Ratings(*(self._numbers(batch, *it, row) for it in zip(self.names, TYPES, strict=True))))
                row += batch.num_rows
        return Ratings.joined(parts)

    def _numbers(self, batch: pa.RecordBatch, name: str, kind: pa.DataType, first_row: int) -> Any:
        column = batch.column(name)
        if not column.null_count:
            try:
                numbers = column.cast(kind).to_numpy()
            except pa.ArrowException as error:
                raise invalid(f"{self.file}: column {name} cannot be read as {kind} ({error}). Convert it") from None
            if (finite := np.isfinite(numbers)).all():
                return numbers
        row = int(np.argmax(column.is_null().to_numpy(zero_copy_only=False) if column.null_count else ~finite))
        problem = f"{name} {column[row]} is not a number"
        raise invalid(f"{self.file}, row {first_row + row + 1}: {problem}. Correct it, or remove the row")


def pieces_of_parquet(file: Location) -> list[RowGroups]:
    footer = Footer.read(file)
    names = [footer.schema.names[place] for place in find_columns(footer.schema.names, file)]
    for column, name in zip(COLUMNS, names, strict=True):
        if pa.types.is_temporal(kind := footer.schema.field(name).type) or pa.types.is_nested(kind):
            raise invalid(f"{file}: column {column} holds {kind}, not numbers. Convert it")
    pieces, first_group, first_row, rows = [], 0, 0, 0
    for group in range(groups := footer.metadata.num_row_groups):
        rows += footer.metadata.row_group(group).num_rows
        if rows >= PIECE_ROWS or (rows and group == groups - 1):
            pieces.append(RowGroups(file, names, range(first_group, group + 1), first_row))
            first_group, first_row, rows = group + 1, first_row + rows, 0
    return pieces
