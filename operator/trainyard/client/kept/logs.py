"""Reading log lines from a job's history."""

import heapq
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from trainyard.api.status import Status
from trainyard.client.kept import gaps
from trainyard.client.ranks import Choice
from trainyard.client.records import LogLine, Pod
from trainyard_checkpoint.storage import Location
from trainyard_store import segments
from trainyard_store.job_folder import JobFolder, numbers_in
from trainyard_store.segments import Segment

RECORD = re.compile(rb"^([0-9]{1,12}\.[0-9]{1,9}) ([0-9]{1,9}|-) (?:out|err) ([FP]) ([^\n]*)\n", re.MULTILINE)
Stream = tuple[Location, list[Segment]]


def lines(
    status: Status,
    folder: JobFolder,
    choice: Choice,
    attempt: int | None = None,
    tail: int | None = None,
    live: Sequence[Pod] = (),
) -> Iterator[LogLine]:
    """Yield the chosen lines by attempt and then by time, without those of the `live` pods.

    After an attempt's lines come the notes on what it lacks. A tail has only the last attempt's notes.
    """
    ran, names = gaps.attempts_of(status, folder, every=tail is None), {pod.name for pod in live}
    stored = {*ran, *numbers_in(folder.attempts)}
    unknown = set(range(1, min(ran, default=1))) - stored if tail is None else set()
    numbers = sorted(stored | unknown) if attempt is None else [attempt]

    def streams(number: int) -> list[Stream]:
        return _streams(folder.stream(number, segments.LOG), choice, lambda pod: pod not in names)

    if tail is not None:
        yield from _last_lines(list(map(streams, numbers)), choice, tail)
    for number in numbers if tail is None else numbers[-1:]:
        if number in unknown:
            yield gaps.note(f"Lines of attempt {number} are missing: the job had no store then, or did not reach it")
            continue
        if tail is None:
            yield from _merged(streams(number), choice)
        yield from gaps.notes(status, folder, choice, number, ran.get(number), live)


def of_pod(folder: JobFolder, choice: Choice, pod: str) -> Iterator[LogLine]:
    """Yield one pod's chosen lines, from all of its attempts."""
    for number in numbers_in(folder.attempts):
        yield from _merged(_streams(folder.stream(number, segments.LOG), choice, pod.__eq__), choice)


def _merged(streams: list[Stream], choice: Choice) -> Iterator[LogLine]:
    readers = (_parsed(segments.forwards(*stream), stream[1][0], choice) for stream in streams)
    return heapq.merge(*readers, key=lambda line: line.time)


def _streams(folder: Location, choice: Choice, wanted: Callable[[str], bool]) -> list[Stream]:
    found = segments.by_pod(folder).items()
    return [(folder, stream) for (member, pod), stream in found if choice.node in (None, member) and wanted(pod)]


def _last_lines(attempts: list[list[Stream]], choice: Choice, count: int) -> Iterator[LogLine]:
    """Return each node's last lines. Only the segments that hold them are read."""
    newest_first: dict[int, list[LogLine]] = {}
    for folder, stream in itertools.chain.from_iterable(reversed(attempts)):
        found, pieces = newest_first.setdefault(stream[0].member, []), segments.backwards(folder, stream)
        while len(found) < count and (piece := next(pieces, None)) is not None:
            found += reversed(list(_parsed([piece], stream[0], choice)))
    return heapq.merge(*(reversed(found[:count]) for found in newest_first.values()), key=lambda line: line.time)


def _parsed(pieces: Iterable[bytes], source: Segment, choice: Choice) -> Iterator[LogLine]:
    """Yield the lines as the pod's log has them, where a carriage return ends one too."""
    wanted = None if choice.rank is None else b"%d" % choice.rank
    for piece in (piece for piece in pieces if not choice.text or choice.text in piece.lower()):
        for time, rank, end, text in map(re.Match.groups, RECORD.finditer(piece)):
            if wanted in (None, rank) and (not choice.text or choice.text in text.lower()):
                prefix = b"" if rank == b"-" else b"[rank %s] " % rank
                for line in (text + b"\n" if end == b"F" else text).splitlines(keepends=True):
                    yield LogLine(prefix + line, source.pod, source.member, float(time))
