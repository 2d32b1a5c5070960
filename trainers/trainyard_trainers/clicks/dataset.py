"""Click data as one run of rows, numbered in file order."""

import bisect
import hashlib
import itertools
import json
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import INVALID_DATA, INVALID_PARAMETERS
from trainyard_trainers.clicks.reading.columns import Columns, choose_columns
from trainyard_trainers.clicks.reading.cursor import Cursor
from trainyard_trainers.clicks.reading.file_list import name_of
from trainyard_trainers.clicks.reading.limits import Limit, check_statistics, limits_of
from trainyard_trainers.clicks.reading.listing import list_files
from trainyard_trainers.clicks.reading.metadata import find_metadata
from trainyard_trainers.clicks.reading.prefetch import prefetched
from trainyard_trainers.clicks.reading.rows import Rows
from trainyard_trainers.formats.parquet import TAIL_BYTES, Footer, decoding

__all__ = ["Dataset", "Rows", "open_dataset"]

CONCURRENT_READS = 10
SAMPLES, SAMPLE_BYTES = 10, 64 << 10


class Dataset:
    def __init__(self, footers: Sequence[Footer], columns: Columns, limits: dict[str, Limit]) -> None:
        self._footers, self.columns, self._limits = footers, columns, limits
        self.rows: int = sum(footer.metadata.num_rows for footer in footers)
        self.dense_columns = len(columns.dense)
        self.slots = len(columns.categorical)
        files = [(name_of(footer.file), footer.size, footer.digest) for footer in footers]
        self.fingerprint = hashlib.sha256(json.dumps([files, columns, _sample(footers)]).encode()).hexdigest()[:32]
        """A hash of the files' base names, sizes and footers, a sample of their bytes, and the columns' roles."""

    def read(self, ranges: Iterable[range]) -> Generator[Rows, None, None]:
        """Yield one Rows for each range. Until the generator is closed, another thread reads ahead in `ranges`."""
        return prefetched(map(Cursor(self._footers, self.columns, self._limits).read, ranges))


def open_dataset(location: str, slot_sizes: Sequence[int]) -> Dataset:
    """Open a file list, a folder or a Parquet file, and check all that the footers can tell."""
    if not slot_sizes or min(slot_sizes) < 1:
        raise JobError(INVALID_PARAMETERS, "slotSizes needs a size of 1 or more for each categorical column")
    source = locate(location)
    listing = list_files(source)
    footers = _read_footers(listing.files)
    metadata = find_metadata(listing, footers)
    footers = [footer for footer in footers if footer.metadata.num_rows]  # an empty part's schema does not matter
    if not footers:
        raise JobError(INVALID_DATA, f"{source} has no rows in any Parquet file. Check the step that wrote it")
    columns = choose_columns(footers, metadata, len(slot_sizes))
    limits = limits_of(columns, slot_sizes)
    for footer in footers:
        with decoding(footer.file):
            check_statistics(footer, columns.label, limits)
    return Dataset(footers, columns, limits)


def _read_footers(files: Sequence[Location]) -> list[Footer]:
    distinct = list(dict.fromkeys(files))
    with ThreadPoolExecutor(CONCURRENT_READS) as pool:
        footers = dict(zip(distinct, pool.map(Footer.read, distinct), strict=True))
    return [footers[file] for file in files]


def _sample(footers: Sequence[Footer]) -> list[str]:
    """Return digests of pieces spread evenly over the files.

    The tails are left out: the footers' digests cover them.
    """
    starts = list(itertools.accumulate((max(0, footer.size - TAIL_BYTES) for footer in footers), initial=0))

    def digest(place: int) -> str:
        index = bisect.bisect_right(starts, place) - 1
        return hashlib.sha256(footers[index].file.read(place - starts[index], SAMPLE_BYTES)).hexdigest()

    with ThreadPoolExecutor(CONCURRENT_READS) as pool:
        return list(pool.map(digest, range(0, starts[-1], max(SAMPLE_BYTES, -(-starts[-1] // SAMPLES)))))
