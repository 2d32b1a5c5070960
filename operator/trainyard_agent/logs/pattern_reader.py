"""Matches `progress.logPattern` against the output, in a process of its own, where a slow pattern delays nothing."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import time
from typing import Any

from trainyard_agent.logs.colours import without_colours
from trainyard_agent.reporting import report, warn

LINE_SECONDS = 0.1
BACKLOG_BYTES = 1 << 20
BACKLOG_SECONDS, BATCH_LINES = 0.2, 200
"""Of a backlog, this many of the newest lines are always read, and the older ones only for this long."""
SLOW = (
    "progress.logPattern took over 0.1 s on a line, which was passed over. Avoid repeats within repeats, such as (a+)+"
)
RESERVED = ("checkpoint", "checkpoint_step", "output")


def _give_up(*_: object) -> None:
    raise TimeoutError


def values_of(match: re.Match[str]) -> dict[str, Any]:
    """Return the match's named groups as keywords of report()."""
    found: dict[str, Any] = {name: text.strip() for name, text in match.groupdict().items() if text}
    if "total" in found:
        found["total_steps"] = found.pop("total")
    for name in {"step", "total_steps", "samples_per_second"} & found.keys():
        found[name] = re.sub(r"(?<=\d)[,_ ](?=\d{3}\b)", "", found[name])
    return {name: value for name, value in found.items() if name not in RESERVED}


def scan(pattern: re.Pattern[str], lines: list[bytes]) -> None:
    values: dict[str, Any] = {}
    for line in lines:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, LINE_SECONDS)
            match = pattern.search(without_colours(line.decode(errors="replace")))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except TimeoutError:
            warn("LogPatternSlow", SLOW)
            continue
        found = values_of(match) if match else {}
        if values and found.get("step", values.get("step")) != values.get("step"):
            report(**values)
            values = {}
        values.update(found)
    if values:
        report(**values)


def main(pattern: str) -> None:
    signal.signal(signal.SIGVTALRM, _give_up)
    compiled, rest = re.compile(pattern), b""
    with contextlib.suppress(OSError):
        os.nice(10)
    while data := os.read(3, BACKLOG_BYTES):
        *lines, rest = (rest + data).split(b"\n")
        older, patience = lines[:-BATCH_LINES], time.process_time() + BACKLOG_SECONDS
        for start in range(0, len(older), BATCH_LINES // 10):
            if time.process_time() < patience:
                scan(compiled, older[start : start + BATCH_LINES // 10])
        scan(compiled, lines[-BATCH_LINES:])


if __name__ == "__main__":
    main(sys.argv[1])
