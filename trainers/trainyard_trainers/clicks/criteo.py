"""Turn raw Criteo text into HugeCTR's layout, with the last rows held out for evaluation."""

import itertools
from collections.abc import Iterator, Sequence

import pyarrow as pa

from trainyard.api.trainers.slots import DLRM_SLOT_SIZES
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS
from trainyard_trainers.clicks.writing import command, layout
from trainyard_trainers.clicks.writing.criteo_cells import convert_lines
from trainyard_trainers.clicks.writing.criteo_lines import SLOTS, Line, read_lines


def convert(
    source: str | Sequence[str],
    output: str,
    slot_sizes: Sequence[int] = DLRM_SLOT_SIZES,
    *,
    eval_rows: int | None = None,
    rows_per_file: int = layout.ROWS_PER_FILE,
    overwrite: bool = False,
) -> layout.Written:
    """Convert Criteo text to Parquet files in `output`, and return their file lists.

    The text is read twice, first to count its rows, so that memory grows neither with the text nor with `eval_rows`.
    """
    layout.check_settings(slot_sizes, eval_rows=(eval_rows or 0, 0), rows_per_file=(rows_per_file, 1))
    if len(slot_sizes) != SLOTS:
        raise JobError(INVALID_PARAMETERS, f"--slot-sizes has {len(slot_sizes)} sizes, but Criteo has {SLOTS} slots")
    files, folder = [locate(uri) for uri in ([source] if isinstance(source, str) else source)], locate(output)
    total = sum(1 for file in files for _ in read_lines(file))
    held_out = total // 10 if eval_rows is None else eval_rows
    if held_out >= total:
        raise JobError(INVALID_PARAMETERS, f"--eval-rows {held_out} leaves none of the {total:,} rows to train on")
    layout.make_room(folder, overwrite)
    lines = itertools.chain.from_iterable(map(read_lines, files))
    training = _tables(itertools.islice(lines, total - held_out), slot_sizes)
    data, rows = layout.write_split(folder / "train", training, rows_per_file)
    eval_data, held_out = layout.write_split(folder / "val", _tables(lines, slot_sizes), rows_per_file)
    return layout.Written(str(data), eval_data, rows, held_out)


def _tables(lines: Iterator[Line], slot_sizes: Sequence[int]) -> Iterator[pa.Table]:
    while some := list(itertools.islice(lines, layout.GROUP_ROWS)):
        yield convert_lines(some, slot_sizes)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command.parser_for("criteo", __doc__)
    parser.add_argument("source", nargs="+", help="Text files or URIs, gzipped or not, in order.")
    parser.add_argument("--eval-rows", type=int, help="The last rows to hold out. Default: a tenth.")
    command.run(convert, parser, arguments)


if __name__ == "__main__":
    main()
