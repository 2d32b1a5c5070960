"""History's streams. Each pod has one of log lines and one of metrics for each attempt, stored in gzip segments.

A segment is named by the range of the stream that it holds. So writing one again does no harm, and one large segment
can replace many small ones while others read.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_store import documents

VERSION = 1
LOG, METRICS = "log", "metrics"
NAME = re.compile(r"([0-9]{1,9})\.([a-z0-9-]+)\.([0-9]{1,18})-([0-9]{1,18})\.gz")
OPEN = re.compile(r"([0-9]{1,9})\.([a-z0-9-]+)\.open")
MAX_BYTES = 64 << 20


class Segment(NamedTuple):
    member: int
    pod: str
    start: int
    end: int

    @property
    def name(self) -> str:
        return f"{self.member}.{self.pod}.{self.start}-{self.end}.gz"


def write(folder: Location, segment: Segment, data: bytes) -> None:
    (folder / segment.name).write(gzip.compress(data, compresslevel=1))


def by_pod(folder: Location) -> dict[tuple[int, str], list[Segment]]:
    """Return each pod's segments in order, without those that a longer one covers."""
    matches = filter(None, map(NAME.fullmatch, folder.names()))
    found = [Segment(int(match[1]), match[2], int(match[3]), int(match[4])) for match in matches]
    streams: dict[tuple[int, str], list[Segment]] = {}
    for segment in sorted(found, key=lambda segment: (*segment[:3], -segment.end)):
        stream = streams.setdefault(segment[:2], [])
        if not stream or segment.end > stream[-1].end:
            stream.append(segment)
    return streams


def open_mark(folder: Location, member: int, pod: str) -> Location:
    """Return the empty file that lies beside a pod's segments until the last of them is stored."""
    return folder / f"{member}.{pod}.open"


def still_open(folder: Location) -> list[tuple[int, str]]:
    """Return the member and the pod of each stream that has such a mark."""
    return sorted((int(match[1]), match[2]) for match in map(OPEN.fullmatch, folder.names()) if match)


def forwards(folder: Location, stream: list[Segment]) -> Iterator[bytes]:
    """Yield a stream's whole lines, a segment at a time."""
    for before, segment in zip([None, *stream], stream, strict=False):
        yield read(folder, segment, before.end if before else 0)


def backwards(folder: Location, stream: list[Segment]) -> Iterator[bytes]:
    """Yield the same pieces as `forwards`, the last one first."""
    for before, segment in reversed(list(zip([None, *stream], stream, strict=False))):
        yield read(folder, segment, before.end if before else 0)


def read(folder: Location, segment: Segment, start: int) -> bytes:
    """Return the segment's bytes from this place in the stream on, out of its replacement if it has been replaced."""
    try:
        holder, packed = segment, (folder / segment.name).read(0, MAX_BYTES)
    except JobError as error:
        stream = by_pod(folder).get(segment[:2], []) if error.reason == NOT_FOUND else []
        if not (holders := [other for other in stream if other.start <= segment.start and segment.end <= other.end]):
            raise
        holder, packed = holders[0], (folder / holders[0].name).read(0, MAX_BYTES)
    try:
        unpacker = zlib.decompressobj(wbits=31)
        data = unpacker.decompress(packed, MAX_BYTES)
    except zlib.error as error:
        raise documents.damaged(folder / holder.name, str(error)) from None
    if not unpacker.eof or len(data) != holder.end - holder.start:
        raise documents.damaged(folder / holder.name, "its length is not the one in its name")
    return data[max(start, segment.start) - holder.start : segment.end - holder.start]
