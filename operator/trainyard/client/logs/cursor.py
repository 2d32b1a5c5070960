"""Cutting a pod's timestamped log into lines, and going on after a broken stream at the very next one."""

from collections.abc import Iterable, Iterator

from trainyard.api.model import epoch, timestamp


class Cursor:
    """Remembers the last line that was read from a log.

    The kubelet resumes only at whole seconds, and the times of output and error output are not quite in order. So a new
    stream starts early, and is skipped up to that line.
    """

    def __init__(self) -> None:
        self._stamp, self._time, self._newest = b"", 0.0, 0.0
        self._given = 0
        """How many lines had that stamp. The kubelet does not stamp what follows a carriage return."""
        self.place_lost = False
        """Whether the present stream has failed to show the last line that was given out, and no line has followed."""
        self._given_up = False

    def give_up_place(self) -> None:
        """Stop expecting the last line that was given out, which has been rotated away."""
        self.place_lost, self._given_up = False, True

    @property
    def since(self) -> str | None:
        return timestamp(self._time - 1) if self._stamp else None

    def read(self, chunks: Iterable[bytes], last: bool) -> Iterator[tuple[float, bytes]]:
        """Yield the new lines of a stream with their times. Only the `last` stream yields a line that has no end."""
        to_skip = self._given
        self.place_lost = to_skip > 0 and not self._given_up
        for stamp, time, line in _stamped(lines_of(chunks, last)):
            if to_skip and time <= self._newest:  # a later one shows that the last line has been rotated away
                to_skip -= stamp == self._stamp
                self.place_lost &= stamp != self._stamp
                continue
            to_skip, self._given = 0, self._given + 1 if stamp == self._stamp else 1
            self._stamp, self._time, self._newest = stamp, time, max(time, self._newest)
            yield time, line
            self.place_lost = self._given_up = False


def lines_of(chunks: Iterable[bytes], last: bool) -> Iterator[bytes]:
    pending: list[bytes] = []
    for chunk in chunks:
        pending.append(chunk)
        if b"\n" in chunk or b"\r" in chunk:
            lines = b"".join(pending).splitlines(keepends=True)
            pending = [] if lines[-1].endswith(b"\n") else [lines.pop()]  # a newline may follow a carriage return
            yield from lines
    if last:
        yield from b"".join(pending).splitlines(keepends=True)


def _stamped(lines: Iterable[bytes]) -> Iterator[tuple[bytes, float, bytes]]:
    stamp, time, fresh = b"", 0.0, True
    for line in lines:
        if fresh:
            stamp, _, line = line.partition(b" ")
            try:
                time = epoch(stamp.decode())
            except ValueError:  # the kubelet's complaint that the container is gone
                continue
        fresh = line.endswith(b"\n")
        yield stamp, time, line
