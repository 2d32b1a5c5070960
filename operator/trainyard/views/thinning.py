"""Thins a long curve for a chart, without losing its spikes."""

import math

import numpy as np

from trainyard.client.kept.curves import Curve

BUCKETS = 700


def thinned(curve: Curve, first: float = -np.inf, last: float = np.inf) -> Curve:
    """Return the part between two steps, with its ends and with the lowest and highest point of each bucket."""
    start, stop = np.searchsorted(curve.steps, first), np.searchsorted(curve.steps, last, side="right")
    steps, values = (part[max(0, start - 1) : stop + 1] for part in curve)  # the line runs on to the chart's edges
    if len(steps) <= 2 * BUCKETS:
        return Curve(steps, values)
    width = math.ceil(len(values) / BUCKETS)
    rows = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    offsets = np.arange(len(rows)) * width
    chosen = np.unique([0, len(values) - 1, *(offsets + rows.argmin(axis=1)), *(offsets + rows.argmax(axis=1))])
    return Curve(steps[chosen], values[chosen])
