"""One metric's values over the steps."""

import bisect
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trainyard.api.status import Progress
from trainyard.client.kept.metrics import Row

MAX_POINTS = 4096


@dataclass(frozen=True, slots=True)
class Series:
    metric: str = ""
    """The metric's name. The first progress with metrics decides it, and a loss is preferred."""
    points: tuple[tuple[int, float], ...] = ()
    """Steps, rising, with their finite values. At MAX_POINTS, every second one is dropped."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Series":
        """Return the series of a job's history, thinned evenly, with room for further points."""
        if not (metrics := {name for row in rows for name, value in row.values.items() if not isinstance(value, str)}):
            return cls()
        metric = _preferred(metrics)
        pairs = ((row.step, row.values.get(metric, "")) for row in rows)
        points = [(s, float(v)) for s, v in pairs if s is not None and not isinstance(v, str) and abs(v) < 1e300]
        return cls(metric, tuple(points[:: -math.ceil(2 * len(points) / MAX_POINTS) or 1][::-1]))

    def extended(self, progress: Progress | None) -> "Series":
        """Return the series with a further point. A step that was seen before means a restart, which undid the rest."""
        if not progress or not progress.metrics or progress.step is None:
            return self
        metric = self.metric or _preferred(progress.metrics)
        try:
            value = float(progress.metrics.get(metric, ""))
        except ValueError:
            value = math.nan
        if not abs(value) < 1e300:
            return Series(metric, self.points)
        kept = self.points[: bisect.bisect_left(self.points, (progress.step, -math.inf))]
        return Series(metric, (*(kept[::2] if len(kept) >= MAX_POINTS else kept), (progress.step, value)))

    def sampled(self, count: int) -> list[float]:
        """Return the values at `count` evenly spaced steps, interpolated. The series must have two points."""
        steps = [step for step, _ in self.points]
        samples = []
        for index in range(count):
            at = steps[0] + (steps[-1] - steps[0]) * index / (count - 1)
            after = min(max(1, bisect.bisect_left(steps, at)), len(steps) - 1)
            (x0, y0), (x1, y1) = self.points[after - 1 : after + 1]
            samples.append(min(max(y0 + (y1 - y0) * (at - x0) / (x1 - x0), min(y0, y1)), max(y0, y1)))
        return samples


def _preferred(metrics: Iterable[str]) -> str:
    return min(metrics, key=lambda name: ("loss" not in name, len(name)))
