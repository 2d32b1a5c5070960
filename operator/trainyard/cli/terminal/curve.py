"""Drawing a metric over the steps in Braille dots."""

from trainyard.views.series import Series

DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))


def draw(series: Series, width: int, height: int) -> list[str]:
    """Return the curve's rows with their axis, and a line that names the steps. Fewer than two points give nothing."""
    if len(series.points) < 2:
        return []
    values = [value for _, value in series.points]
    low, high = min(values), max(values)
    labels = [f"{high:.4g}", *[""] * (height - 2), f"{low:.4g}"]
    margin = max(map(len, labels))
    columns = max(2, width - margin - 2)
    cells = [[0] * columns for _ in range(height)]
    levels = [round((high - v) / (high - low or 1) * (4 * height - 1)) for v in series.sampled(2 * columns)]
    for x, (before, level) in enumerate(zip([levels[0], *levels], levels, strict=False)):
        for y in range(min(before + 1, level), max(before - 1, level) + 1):
            cells[y // 4][x // 2] |= DOTS[y % 4][x % 2]
    rows = ["".join(chr(0x2800 + cell) if cell else " " for cell in row) for row in cells]
    rows = [f"{label:>{margin}} {'┤' if label else '│'}{row}" for label, row in zip(labels, rows, strict=True)]
    first, last = f"step {series.points[0][0]}", f" {series.points[-1][0]}"
    return [*rows, " " * (margin + 2) + first + last.rjust(columns - len(first))]
