"""The metrics of several jobs, with one row for each job and step."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from trainyard.api.model import Json
from trainyard.api.text import plain
from trainyard.client.kept.metrics import Row, Value
from trainyard.views.tables import Table

FIXED = ("job", "step", "attempt", "time")
FORMULA_STARTS = ("=", "+", "-", "@")
Rows = Mapping[str, Sequence[Row]]


def documents(jobs: Rows) -> Iterator[Json]:
    for job, rows in jobs.items():
        yield from (dict(zip(FIXED, _fixed(job, row), strict=True)) | {"metrics": row.values} for row in rows)


def table(jobs: Rows) -> Table:
    headings, *rows = _cells(jobs)
    shown = (tuple("-" if c is None else f"{c:.6g}" if isinstance(c, float) else str(c) for c in row) for row in rows)
    return Table(tuple(map(str, headings)), tuple(shown))


def for_spreadsheets(jobs: Rows) -> Iterator[list[Value | None]]:
    """Yield the headings and the rows. An apostrophe keeps a text from being taken for a formula."""
    for row in _cells(jobs):
        cells = [" ".join(plain(cell).split()) if isinstance(cell, str) else cell for cell in row]
        yield [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in cells]


def _cells(jobs: Rows) -> Iterator[list[Value | None]]:
    metrics = list(dict.fromkeys(name for rows in jobs.values() for row in rows for name in row.values))
    yield [*FIXED, *(f"metrics.{name}" if name in FIXED else name for name in metrics)]
    for job, rows in jobs.items():
        yield from ([*_fixed(job, row), *map(row.values.get, metrics)] for row in rows)


def _fixed(job: str, row: Row) -> tuple[Value | None, ...]:
    time = datetime.fromtimestamp(row.time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return job, row.step, row.attempt, time
