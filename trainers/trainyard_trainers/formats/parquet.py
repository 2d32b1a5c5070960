"""Parquet files on any storage, read by ranges."""

import contextlib
import hashlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA

MAGIC = b"PAR1"
TRAILER_BYTES = 8
"""The bytes after the footer, which hold its length and the magic."""
TAIL_BYTES = 64 << 10
"""What Arrow reads from a file's end in the hope of finding the whole footer."""
WHOLE_GROUP_BYTES = 48 << 20
"""A row group up to this size is fetched in one request."""
COLUMN_BUFFER_BYTES = 1 << 20
"""A larger row group is streamed, in requests of this size for each column."""


@contextlib.contextmanager
def decoding(file: Location) -> Iterator[None]:
    """Turn pyarrow's complaints into JobErrors."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise JobError(INVALID_DATA, f"{file} cannot be read as Parquet: {cause}. Write or copy it again") from error


@dataclass(frozen=True)
class Footer:
    """A Parquet file's size, schema and row groups. A Footer holds no connection, and threads may share one."""

    file: Location
    size: int
    schema: pa.Schema
    metadata: pq.FileMetaData
    digest: str
    """The SHA-256 of the footer's bytes, or of the file's last TAIL_BYTES if that is more."""

    @classmethod
    def read(cls, file: Location) -> "Footer":
        size = file.size()
        source = _Ranges(file, size)
        if size:
            source.hold(max(0, size - TAIL_BYTES), size)
        parquet = _open(source)
        with decoding(file):
            metadata = parquet.metadata
            rows = [metadata.row_group(number).num_rows for number in range(metadata.num_row_groups)]
            if sum(rows) != metadata.num_rows or min(rows, default=0) < 0:
                raise _contradiction(file)
            source.seek(max(0, size - max(TAIL_BYTES, metadata.serialized_size + TRAILER_BYTES)))
            return cls(file, size, parquet.schema_arrow, metadata, hashlib.sha256(source.read()).hexdigest())

    def row_group(self, number: int) -> pq.RowGroupMetaData:
        """Return a row group's metadata, after checking its column chunks.

        pyarrow aborts the process when it is asked for a chunk that contradicts the schema.
        """
        metadata = self.metadata
        with decoding(self.file):
            group = metadata.row_group(number)
            types = [metadata.schema.column(index).physical_type for index in range(metadata.num_columns)]
            if group.num_columns != len(types):
                raise _contradiction(self.file)
            trial = _open(_Unread(self.file, self.size), metadata, buffer_size=1)
            with contextlib.suppress(_ReadBegan):  # a reader checks every chunk first, and raises instead of aborting
                next(trial.iter_batches(1, [number], use_threads=False), None)
            if [group.column(index).physical_type for index in range(len(types))] != types:
                raise _contradiction(self.file)
        return group

    def batches(self, group: int, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        """Stream one row group on the calling thread, in batches of at most `rows`."""
        source = _Ranges(self.file, self.size)
        start, stop = _span(self.row_group(group))
        whole = stop - start <= WHOLE_GROUP_BYTES
        if whole:
            source.hold(start, stop)
        parquet = _open(source, self.metadata, 0 if whole else COLUMN_BUFFER_BYTES)
        missing = self.metadata.row_group(group).num_rows
        with decoding(self.file):
            for batch in parquet.iter_batches(rows, [group], columns, use_threads=False):
                missing -= batch.num_rows
                yield batch
        if missing > 0:  # Arrow skips a page whose kind it does not know
            message = f"{self.file} is damaged: it has fewer rows than its footer says"
            raise JobError(INVALID_DATA, f"{message}. Copy it again")


def _contradiction(file: Location) -> JobError:
    return JobError(INVALID_DATA, f"{file} is damaged: its footer contradicts itself. Copy it again")


def _span(group: pq.RowGroupMetaData) -> tuple[int, int]:
    chunks = [group.column(index) for index in range(group.num_columns)]
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
    return min(starts), max(start + chunk.total_compressed_size for start, chunk in zip(starts, chunks, strict=True))


def _open(
    source: "_Ranges", metadata: pq.FileMetaData | None = None, buffer_size: int = COLUMN_BUFFER_BYTES
) -> pq.ParquetFile:
    file = source.file
    if source.size == 0:
        raise JobError(INVALID_DATA, f"{file} is empty (0 bytes), which no Parquet file is. Write or copy it again")
    with decoding(file):
        try:
            # pre_buffer would keep all that was read, and call into Python from Arrow's own threads.
            return pq.ParquetFile(
                source, metadata=metadata, buffer_size=buffer_size, pre_buffer=False, page_checksum_verification=True
            )
        except pa.ArrowInvalid:
            if not MAGIC.startswith(head := file.read(0, len(MAGIC))):
                message = f"{file} is not a Parquet file: it starts with {head!r}. Convert it, or leave it out"
                raise JobError(INVALID_DATA, message) from None
            if source.size == len(MAGIC) or file.read(max(0, source.size - len(MAGIC))) != MAGIC:
                message = f"{file} is truncated: its {source.size:,} bytes end before the footer. Copy it again"
                raise JobError(INVALID_DATA, message) from None
            raise


class _Ranges(io.IOBase):
    """A seekable view of a file, for Arrow.

    Arrow holds a lock from each seek to its read, so threads may share a view.
    """

    def __init__(self, file: Location, size: int) -> None:
        self.file, self.size = file, size
        self._position = 0
        self._held, self._held_from = memoryview(b""), 0

    def hold(self, start: int, stop: int) -> None:
        """Fetch these bytes now, and answer later reads within them from memory."""
        self._held, self._held_from = self._fetch(start, stop), start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> memoryview:
        start = self._position
        stop = self._position = self.size if size < 0 else min(start + size, self.size)
        if self._held_from <= start <= stop <= self._held_from + len(self._held):
            return self._held[start - self._held_from : stop - self._held_from]
        return self._fetch(start, stop)

    def _fetch(self, start: int, stop: int) -> memoryview:
        if not 0 <= start <= stop <= self.size:
            raise JobError(INVALID_DATA, f"{self.file} is damaged: its footer points outside it. Copy it again")
        with self.file.open(start, stop - start) as stream:
            data = stream.read(stop - start)
        if len(data) < stop - start:
            raise JobError(INVALID_DATA, f"{self.file} changed while it was read. Run again once it is final")
        return memoryview(data)


class _ReadBegan(Exception):
    pass


class _Unread(_Ranges):
    def _fetch(self, start: int, stop: int) -> memoryview:
        raise _ReadBegan
