"""Turning Arrow's batches into checked NumPy blocks, with no copy where a column has no nulls."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trainyard_checkpoint.storage import Location
from trainyard_trainers.clicks.reading.columns import Columns, is_list
from trainyard_trainers.clicks.reading.limits import Limit, null_label
from trainyard_trainers.clicks.reading.rows import Block, Slot


def block_of(batch: pa.RecordBatch, file: Location, columns: Columns, limits: dict[str, Limit]) -> Block:
    def checked(name: str, values: NDArray[Any]) -> NDArray[Any]:
        if len(values):
            limits[name].check(file, name, values.min().item(), values.max().item())
        return values

    if batch.column(columns.label).null_count:
        raise null_label(file, columns.label)
    labels = checked(columns.label, _numbers(batch.column(columns.label))).astype(np.float32)
    dense = np.empty((len(columns.dense), batch.num_rows), np.float32)
    for index, name in enumerate(columns.dense):
        dense[index] = checked(name, _numbers(batch.column(name)))
    slots = [_slot(batch.column(name)) for name in columns.categorical]
    for name, slot in zip(columns.categorical, slots, strict=True):
        checked(name, slot.keys)
    return Block(labels, dense, slots)


def _numbers(column: pa.Array) -> NDArray[Any]:
    """Return a column as a NumPy array, with 0 for each null."""
    if pa.types.is_boolean(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.int8())
    elif pa.types.is_decimal(column.type) or pa.types.is_float16(column.type):
        column = column.cast(pa.float64())
    values: NDArray[Any] = (column.fill_null(0) if column.null_count else column).to_numpy()
    return values


def _slot(column: pa.Array) -> Slot:
    """Return a categorical column's keys. A null gives no key, whether it is a whole cell or an item of a list."""
    offsets = None
    if is_list(column.type):
        offsets = _offsets(_numbers(pc.list_value_length(column)))
        column = column.flatten()
    if column.null_count:
        valid = _offsets(column.is_valid().to_numpy(zero_copy_only=False))
        offsets = valid if offsets is None else valid[offsets]
        column = column.drop_null()
    return Slot(_numbers(column), offsets)


def _offsets(lengths: NDArray[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
