"""Reading the reported metrics from a job's history, as one row for each step."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trainyard.client.usage import RankUsage, in_record
from trainyard_store import segments
from trainyard_store.job_folder import JobFolder, numbers_in

USAGE = re.compile(rb'\{"time": [0-9.]+, "usage": .*')
Value = float | int | str


@dataclass(slots=True)
class Row:
    step: int | None
    """None for what a program reported before its first step."""
    attempt: int
    time: float
    """When the step was first reported, in seconds since 1970."""
    values: dict[str, Value] = field(default_factory=dict)


def rows(folder: JobFolder) -> list[Row]:
    kept: dict[int | None, Row] = {}
    for attempt in numbers_in(folder.attempts):
        new = _rows_of(folder, attempt)
        if steps := [step for step in new if step is not None]:
            # The attempt began at its first step or just before it, and so undid the later ones.
            first = min(steps)
            kept = {step: row for step, row in kept.items() if step is None or step <= first}
        for step, row in new.items():
            row.values = (kept[step].values if step in kept else {}) | row.values
        kept |= new
    return sorted(kept.values(), key=lambda row: -math.inf if row.step is None else row.step)


def _rows_of(folder: JobFolder, attempt: int) -> dict[int | None, Row]:
    """Return an attempt's rows. Where several ranks report one metric at one step, the lowest rank's value counts."""
    by_rank: dict[float, dict[int | None, Row]] = {}
    for _, record in _records(folder, attempt):
        match record:
            case {"time": float(time), "step": int() | None as step, "metrics": dict(metrics)} if 0 <= time < 1e11:
                rank = record["rank"] if isinstance(record.get("rank"), int) else math.inf
                row = by_rank.setdefault(rank, {}).setdefault(step, Row(step, attempt, time))
                row.values |= {name: _value(str(text)) for name, text in metrics.items()}
    found: dict[int | None, Row] = {}
    # What KubeflowCallback posts has no rank. It comes late, and so counts only where nothing else is reported.
    for rank in sorted(by_rank.keys() - {math.inf} or by_rank):
        for step, row in by_rank[rank].items():
            lowest = found.setdefault(step, row)
            lowest.values = row.values | lowest.values
    return {step: row for step, row in found.items() if step is not None or row.values}


def usage(folder: JobFolder) -> list[RankUsage]:
    """Return all measurements of the ranks, the oldest first."""
    records = (pair for attempt in numbers_in(folder.attempts) for pair in _records(folder, attempt))
    return sorted((use for pod, record in records for use in in_record(record, pod)), key=lambda use: use.time)


def last_usage(folder: JobFolder) -> list[RankUsage]:
    """Return each pod's last measurement in the last attempt that has any. Only the history's end is read."""
    for attempt in reversed(numbers_in(folder.attempts)):
        location, found = folder.stream(attempt, segments.METRICS), []
        for (_, pod), stream in segments.by_pod(location).items():
            lines = (line for piece in segments.backwards(location, stream) for line in reversed(USAGE.findall(piece)))
            found += next(filter(None, (list(in_record(_loaded(line), pod)) for line in lines)), [])
        if found:
            return found
    return []


def _loaded(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):  # redaction can cut into a number
        return None


def _records(folder: JobFolder, attempt: int) -> Iterator[tuple[str, Any]]:
    """Yield each record of an attempt with the pod that wrote it."""
    location = folder.stream(attempt, segments.METRICS)
    for stream in segments.by_pod(location).values():
        for piece in segments.forwards(location, stream):
            yield from ((stream[0].pod, _loaded(line)) for line in piece.splitlines())


def _value(text: str) -> Value:
    """Return the number that the text spells in JSON, or else the text. So nan and inf stay text."""
    try:
        number = json.loads(text) if text[:1] in "-0123456789" else text
    except ValueError:
        return text
    return number if isinstance(number, int) or (isinstance(number, float) and math.isfinite(number)) else text
