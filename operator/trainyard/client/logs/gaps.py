"""Noticing the lines that a pod's log loses to rotation while it is being followed.

The kubelet follows a log into its next file, but it only ever opens the newest. So a reader that is a whole file behind
misses that file and gets the next one twice, and a reader that reconnects misses the rest of the file that it was in.
"""

import math
from collections import deque
from dataclasses import dataclass

from trainyard.api.model import timestamp
from trainyard.client.logs.beginning import DISORDER_SECONDS

PIECE_BYTES = 16_000
"""The size of the pieces in which the container runtime stores a long line. A file may begin with any of them."""


@dataclass(frozen=True, slots=True)
class Gap:
    """Lines that are missing between two times. A time is None where the gap reaches that end of the log."""

    after: float | None
    before: float | None
    certain: bool = True

    def describe(self, pod: str) -> str:
        bounds = {"after": self.after, "before": self.before}
        when = " and".join(f" {word} {timestamp(time)}" for word, time in bounds.items() if time)
        state = "are missing" if self.certain else "may be missing"
        return f"Lines of {pod}{when} {state}: its node rotated the log, and serves only the newest file"


class Continuity:
    """Checks one pod's lines, in the order in which they are read, against what is known of the log's files."""

    def __init__(self) -> None:
        self._reported: deque[float] = deque()
        self._file_starts: set[float] = set()
        self._awaited: set[float] = set()
        """The times of first lines that the reader has not come to yet."""
        self.newest, self._line_bytes, self._repeating = 0.0, 0, False
        self._suspect_before = math.inf
        """If the reader's place is rotated away, a next line before this time shows that lines may have been lost."""

    def file_starts_at(self, time: float) -> None:
        """Note the time of the first line of the file that the kubelet serves now. Any thread may call this."""
        self._reported.append(time)

    def stream_broke(self) -> None:
        self._suspect_before = math.inf

    def stream_drained(self) -> None:
        """Note that the kubelet followed its file to the very end."""
        self._suspect_before = -math.inf

    def stream_fell_silent(self, seconds: float) -> None:
        """Note that nothing came for `seconds`. If a line of that period turns up, the stream was dead and not idle."""
        self._suspect_before = self.newest + seconds - DISORDER_SECONDS

    def repeats(self, time: float) -> bool:
        """Say whether the kubelet has gone back to the start of a file, and this line has come before."""
        self._take_reports()
        again = time in self._file_starts and time not in self._awaited
        self._repeating = time <= self.newest if self._repeating else again and time < self.newest
        return self._repeating

    def gap_before(self, time: float, size: int, place_lost: bool) -> Gap | None:
        """Take the next line. `place_lost` says that it opens a stream which lacks the last line that was read."""
        missed = self._pass(time)
        suspect = place_lost and time < self._suspect_before
        gap = Gap(self.newest or None, time, certain=missed) if missed or suspect else None
        self._line_bytes = size + (self._line_bytes if time == self.newest else 0)
        self.newest = max(time, self.newest)
        return gap

    def gap_at_end(self, place_lost: bool) -> Gap | None:
        """Return the gap after the last line, once a stream has shown that no more lines are there for now."""
        self._take_reports()
        missed = self._pass(math.inf)
        suspect = place_lost and self._suspect_before == math.inf
        return Gap(self.newest or None, None, certain=missed) if missed or suspect else None

    def _take_reports(self) -> None:
        while self._reported:
            self._file_starts.add(start := self._reported.popleft())
            if start > self.newest:
                self._awaited.add(start)

    def _pass(self, time: float) -> bool:
        """Move on to that time, and say whether a file's first line should have come by then."""
        if not self._awaited:
            return False
        within_last_line = self._line_bytes >= PIECE_BYTES and time not in self._awaited
        overdue = {start for start in self._awaited if start < time - DISORDER_SECONDS}
        self._awaited -= {time, *overdue}
        return len(overdue) > within_last_line
