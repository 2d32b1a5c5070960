"""Reading a job's metrics as arrays, fast enough for millions of steps. metrics.py gives the same values as rows."""

import contextlib
import io
import json
import threading
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from trainyard.client.kept import access
from trainyard_store import segments
from trainyard_store.job_folder import JobFolder, numbers_in

NUMBER = r"^-?[0-9]{1,300}(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$"
NO_RANK = 2**62
MAX_METRICS = 1024


class Curve(NamedTuple):
    steps: Any
    values: Any


class _Piece(NamedTuple):
    """The reports in one segment, in the order in which they were written."""

    ranks: Any
    steps: Any
    metrics: dict[str, tuple[Any, Any]]
    """For each metric, the numbers of the reports that have it, and its values there. A text is NaN."""


class Curves:
    """Remembers the segments that it has read, so that following a job reads only the new ones."""

    def __init__(self, uri: str) -> None:
        self._folder, self._lock = JobFolder.at(uri), threading.Lock()
        self._pieces: dict[tuple[int, segments.Segment, int], _Piece] = {}
        self.by_metric: dict[str, Curve] = {}
        self.first_steps: dict[int, int] = {}
        """For each attempt, the first step that it reported."""

    def refresh(self) -> None:
        with self._lock, access.explained():
            pieces = {}
            for attempt in numbers_in(self._folder.attempts):
                location = self._folder.stream(attempt, segments.METRICS)
                for stream in segments.by_pod(location).values():
                    for start, segment in zip([0, *(earlier.end for earlier in stream)], stream, strict=False):
                        known = self._pieces.get(key := (attempt, segment, start))
                        pieces[key] = known or _parsed(segments.read(location, segment, start))
            if pieces.keys() != self._pieces.keys():
                self._pieces = pieces
                self._combine()

    def _combine(self) -> None:
        curves: dict[str, Curve] = {}
        first_steps = {}
        for attempt in dict.fromkeys(key[0] for key in self._pieces):
            pieces = [piece for key, piece in self._pieces.items() if key[0] == attempt and len(piece.steps)]
            pieces = [piece for piece in pieces if piece.ranks.min() < NO_RANK] or pieces
            if not pieces:
                continue
            ranked = any(piece.ranks.min() < NO_RANK for piece in pieces)
            first = first_steps[attempt] = min(int(p.steps[(p.ranks < NO_RANK) == ranked].min()) for p in pieces)
            for name in list(dict.fromkeys([*curves, *(name for p in pieces for name in p.metrics)]))[:MAX_METRICS]:
                curves[name] = _continued(
                    curves.get(name), first, [p for p in pieces if name in p.metrics], name, ranked
                )
        finite = {name: Curve(*(part[np.isfinite(curve.values)] for part in curve)) for name, curve in curves.items()}
        self.by_metric, self.first_steps = {name: c for name, c in finite.items() if len(c.steps)}, first_steps


def _continued(before: Curve | None, first: int, pieces: list[_Piece], name: str, ranked: bool) -> Curve:
    """Return a curve with an attempt's values in place of those that it undid. The lowest rank's last value counts."""
    parts = [(p.ranks[p.metrics[name][0]], p.steps[p.metrics[name][0]], p.metrics[name][1]) for p in pieces]
    parts = [tuple(column[(part[0] < NO_RANK) == ranked] for column in part) for part in parts]
    if before:
        kept = before.steps <= first
        parts.insert(0, (np.full(kept.sum(), NO_RANK + 1), before.steps[kept], before.values[kept]))
    ranks, steps, values = map(np.concatenate, zip(*parts, strict=True))
    if (np.diff(steps) > 0).all():
        return Curve(steps, values)
    order = np.lexsort((-ranks, steps))
    last = order[np.append(np.diff(steps[order]) > 0, True)]
    return Curve(steps[last], values[last])


def _parsed(data: bytes) -> _Piece:
    try:
        return _columns(data)
    except (pa.ArrowException, KeyError, TypeError, AttributeError):
        return _columns(b"".join(map(_cleaned, data.splitlines())))


def _cleaned(line: bytes) -> bytes:
    """Return a line in the types that the agent writes, or nothing if it is damaged or no report of a step."""
    with contextlib.suppress(ValueError, RecursionError):
        match record := json.loads(line):
            case {"step": int(step), "metrics": dict(metrics)} if abs(step) < NO_RANK:
                rank = record["rank"] if type(record.get("rank")) is int and abs(record["rank"]) < NO_RANK else None
                texts = {name: str(value) for name, value in metrics.items()}
                return (
                    json.dumps({"rank": rank, "step": int(step), "metrics": texts}, ensure_ascii=False).encode(
                        errors="replace"
                    )
                    + b"\n"
                )
    return b""


def _columns(data: bytes) -> _Piece:
    if not data:
        return _Piece(np.empty(0, int), np.empty(0, int), {})
    numbers = pa.schema([("rank", pa.int64()), ("step", pa.int64())])
    table = pyarrow.json.read_json(io.BytesIO(data), parse_options=pyarrow.json.ParseOptions(numbers))
    table = table.filter(pc.is_valid(table["step"]))
    metrics = {}
    for field in table["metrics"].type if len(table) else ():
        texts = pc.struct_field(table["metrics"], [table["metrics"].type.get_field_index(field.name)]).cast(pa.string())
        given = texts.drop_null()
        values = pc.if_else(pc.match_substring_regex(given, NUMBER), given, "nan").cast(pa.float64())
        metrics[field.name] = np.flatnonzero(pc.is_valid(texts).to_numpy()), values.to_numpy()
    return _Piece(table["rank"].fill_null(NO_RANK).to_numpy(), table["step"].to_numpy(), metrics)
