"""Shortens a traceback that has been printed before, as when every rank of every attempt has the same typo."""

import re

from trainyard.client.records import RANK_PREFIX
from trainyard.views.tracebacks import TRACEBACK

TORCH_PREFIX = re.compile(rb"\[rank\d+\]: ?")
JOINTS = (b"During handling of the above exception", b"The above exception was the direct cause")
MAX_LINES, MAX_REMEMBERED = 1000, 256

Writer = tuple[int | str, bytes]
"""A pod, and the prefix of one of its ranks."""


class Repeats:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._open: dict[Writer, list[bytes]] = {}
        """The lines of each traceback whose exception has not come yet."""
        self._shortened: set[Writer] = set()

    def lines_for(self, source: int | str, line: bytes) -> list[bytes]:
        """Take a line, and return those to print now. A traceback is held back until its last line."""
        prefix = found[0] if (found := RANK_PREFIX.match(line)) else b""
        writer, text = (source, prefix), _text_of(line)
        if text == TRACEBACK.encode():
            unfinished, self._open[writer] = self._open.get(writer, []), [line]
            return self._unless_seen(unfinished)
        if (held := self._open.get(writer)) is None:
            if writer in self._shortened and (not text or text.startswith(JOINTS)):
                return []
            self._shortened.discard(writer)
            return [line]
        held.append(line)
        if text[:1] in (b" ", b"") and len(held) < MAX_LINES:
            return []
        del self._open[writer]
        if (key := _joined(held)) in self._seen:
            self._shortened.add(writer)
            return [prefix + text + b" (the same traceback as above)\n"]
        self._shortened.discard(writer)
        self._seen = {key, *self._seen} if len(self._seen) < MAX_REMEMBERED else {key}
        return held

    def rest(self) -> list[tuple[int | str, bytes]]:
        """Return the lines of tracebacks that never ended, each with its source."""
        unfinished, self._open = self._open, {}
        return [(source, line) for (source, _), lines in unfinished.items() for line in self._unless_seen(lines)]

    def _unless_seen(self, unfinished: list[bytes]) -> list[bytes]:
        """Leave out the beginning of a known traceback, whose rank was stopped while it printed the rest."""
        start = _joined(unfinished)
        return [] if any(seen.startswith(start) for seen in self._seen) else unfinished


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join(map(_text_of, lines))


def _text_of(line: bytes) -> bytes:
    for prefix in (RANK_PREFIX, TORCH_PREFIX):
        line = line[found.end() :] if (found := prefix.match(line)) else line
    return line.rstrip()
