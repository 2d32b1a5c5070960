"""Turning Criteo's cells into labels, scaled counts and keys."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.clicks.writing.criteo_lines import CELL_PADDING, DENSE, NAMES, Line
from trainyard_trainers.clicks.writing.layout import table_of
from trainyard_trainers.loop.hashing import mixed

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
LABEL = (r"^[01]([.,]0+)?$", "a label is 0 or 1")
# 1.000 may be one or a thousand, so it is refused.
COUNT = (r"^[+-]?[0-9]{1,18}([.,]00?)?$", "a count is a whole number, with no separator of thousands")
KEY = (r"^[0-9a-f]{1,16}$", "a key is up to 16 hexadecimal digits. A spreadsheet may have taken it for a number")


def convert_lines(lines: Sequence[Line], slot_sizes: Sequence[int]) -> pa.Table:
    rows = pc.split_pattern(pc.ascii_lower(pa.array([line.text for line in lines], pa.string())), "\t")

    def column(index: int, pattern: str, rule: str) -> pa.Array:
        cells = pc.utf8_trim(pc.list_element(rows, index), CELL_PADDING)
        if index:
            cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), "0", cells)
        if (bad := pc.index(pc.match_substring_regex(cells, pattern), False).as_py()) >= 0:
            file, number, text = lines[bad]
            value = text.split("\t")[index][:40]
            raise JobError(INVALID_DATA, f"{file}, line {number}: {NAMES[index]} is {value!r}, but {rule}")
        return cells

    counts = np.stack([_numbers(column(1 + index, *COUNT)) for index in range(DENSE)])
    keys = [mixed(_hexadecimal(column(1 + DENSE + slot, *KEY))) % size for slot, size in enumerate(slot_sizes)]
    dense = np.sign(counts) * np.log1p(np.abs(counts))
    return table_of(_numbers(column(0, *LABEL)).astype(np.float32), dense.astype(np.float32), np.array(keys, np.int64))


def _numbers(cells: pa.Array) -> NDArray[np.float64]:
    return np.asarray(pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy())


def _hexadecimal(cells: pa.Array) -> NDArray[np.uint64]:
    digits = pc.ascii_lpad(cells, 16, "0").buffers()[2][: 16 * len(cells)].to_pybytes()
    return np.frombuffer(bytes.fromhex(digits.decode()), ">u8").astype(np.uint64)
