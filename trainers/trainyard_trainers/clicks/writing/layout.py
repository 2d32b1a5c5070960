"""Writing HugeCTR's layout: Parquet files, then their _metadata.json and file list."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS
from trainyard_trainers.clicks.reading import metadata

FILE_LIST = "_file_list.txt"
OWN_FILE = re.compile(r"gen_\d+\.parquet|_file_list\.txt|_metadata\.json")
GROUP_ROWS = 65536
ROWS_PER_FILE = 1_000_000


class Written(NamedTuple):
    """What a command wrote: the file lists for `data` and `evalData`, and their numbers of rows."""

    data: str
    eval_data: str | None
    rows: int
    eval_rows: int


def table_of(labels: NDArray[np.float32], dense: NDArray[np.float32], keys: NDArray[np.int64]) -> pa.Table:
    """Return a table with HugeCTR's column names. `dense` and `keys` are [columns, rows]."""
    columns = {"label": labels} | {f"I{number}": column for number, column in enumerate(dense, 1)}
    return pa.table(columns | {f"C{number}": column for number, column in enumerate(keys, 1)})


def check_settings(slot_sizes: Sequence[int], **counts: tuple[int, int]) -> None:
    """Refuse slot sizes and counts that are out of range. Each count is a pair of its value and its minimum."""
    if not slot_sizes or not all(1 <= size < 1 << 63 for size in slot_sizes):
        raise JobError(INVALID_PARAMETERS, "--slot-sizes needs a size of 1 or more for each categorical column")
    for name, (value, least) in counts.items():
        if value < least:
            raise JobError(INVALID_PARAMETERS, f"--{name.replace('_', '-')} is {value}, but must be {least} or more")


def make_room(output: Location, overwrite: bool) -> None:
    """Delete an earlier run's files if `overwrite` is set, and otherwise refuse to write beside them.

    Files left from a larger run would be read along with the new ones.
    """
    folders = (output / "train", output / "val")
    old = [folder / name for folder in folders for name in folder.names() if OWN_FILE.fullmatch(name)]
    if old and not overwrite:
        raise JobError(INVALID_PARAMETERS, f"{old[0]} exists. Choose another --output, or pass --overwrite")
    output.check_writable()
    for file in old:
        file.delete()


def write_split(folder: Location, tables: Iterable[pa.Table], rows_per_file: int) -> tuple[str | None, int]:
    """Write one split.

    Return its file list, or None if it has no rows, and its number of rows. The list is written last, so a split that
    has a list is complete.
    """
    rows: dict[str, int] = {}
    names: list[str] = []
    for number, pieces in itertools.groupby(_cut(tables, rows_per_file), key=lambda piece: piece[0]):
        groups = (table for _, table in pieces)
        first = next(groups)
        name, names = f"gen_{number}.parquet", first.column_names
        rows[name] = 0
        settings = {"use_dictionary": False, "write_page_checksum": True}
        with (folder / name).create() as stream, pq.ParquetWriter(stream, first.schema, **settings) as writer:
            for table in itertools.chain([first], groups):
                writer.write_table(table, GROUP_ROWS)
                rows[name] += table.num_rows
    if not rows:
        return None, 0
    document: dict[str, object] = {"file_stats": [{"file_name": name, "num_rows": rows[name]} for name in rows]}
    for role, prefix in (("labels", "label"), ("conts", "I"), ("cats", "C")):
        document[role] = [{"col_name": name, "index": at} for at, name in enumerate(names) if name.startswith(prefix)]
    (folder / metadata.NAME).write(json.dumps(document, indent=1).encode())
    (folder / FILE_LIST).write("".join(f"{line}\n" for line in (len(rows), *rows)).encode())
    return (folder / FILE_LIST).uri, sum(rows.values())


def _cut(tables: Iterable[pa.Table], rows_per_file: int) -> Iterator[tuple[int, pa.Table]]:
    """Cut the tables where a file ends, and yield each piece with its file's number."""
    done = 0
    for table in tables:
        while table.num_rows:
            number, used = divmod(done, rows_per_file)
            piece = table.slice(0, rows_per_file - used)
            table = table.slice(piece.num_rows)
            done += piece.num_rows
            yield number, piece
