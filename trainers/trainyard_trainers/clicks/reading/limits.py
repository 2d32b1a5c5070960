"""The values that each column may hold: checked in the footers before training, and in the rows as they are read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.clicks.reading.columns import Columns
from trainyard_trainers.formats.parquet import Footer

LARGEST = float(np.finfo(np.float32).max)


class Limit(NamedTuple):
    low: float
    high: float
    complaint: str
    """The end of the error's message, with {} for the value."""

    def check(self, file: Location, column: str, least: float, most: float) -> None:
        for value in (most, least):
            if not self.low <= value <= self.high:  # also true of NaN
                raise JobError(INVALID_DATA, f"{file}: column {column} has {self.complaint.format(value)}")


def limits_of(columns: Columns, slot_sizes: Sequence[int]) -> dict[str, Limit]:
    label = Limit(0, 1, "label {:.7g}, but labels lie in 0..1. Convert it, or correct which column is the label")
    dense = Limit(-LARGEST, LARGEST, "the value {:.7g}, which is not a finite float32. Replace it, or make it null")
    limits = {columns.label: label} | dict.fromkeys(columns.dense, dense)
    for name, size in zip(columns.categorical, slot_sizes, strict=True):
        advice = f"Keys run from 0 to {size - 1}: check the values and the order of slotSizes"
        limits[name] = Limit(0, size - 1, f"key {{}}, but its slot size is {size}. {advice}")
    return limits


def null_label(file: Location, column: str) -> JobError:
    return JobError(INVALID_DATA, f"{file}: column {column} has a null label. Drop those rows, or label them")


def check_statistics(footer: Footer, label: str, limits: dict[str, Limit]) -> None:
    schema = footer.metadata.schema
    leaves = [schema.column(index) for index in range(len(schema))]
    # A list's values are at a path such as C1.list.element.
    names = [leaf.path.rsplit(".", 2)[0] if leaf.max_repetition_level else leaf.path for leaf in leaves]
    used = [(index, name) for index, name in enumerate(names) if name in limits]
    for number in range(footer.metadata.num_row_groups):
        group = footer.row_group(number)
        for index, name in used if group.num_rows else ():
            if (statistics := group.column(index).statistics) is None:
                continue
            if name == label and statistics.null_count:
                raise null_label(footer.file, name)
            if statistics.has_min_max and isinstance(least := statistics.min, int | float):
                most = statistics.max
                if least <= most:  # old writers let NaN in, or sorted unsigned numbers as signed
                    limits[name].check(footer.file, name, least, most)
