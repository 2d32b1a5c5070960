"""A line chart as SVG, for the docs."""

import math

WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM = 720, 300, 50, 36, 560, 256
LINE_HEIGHT = 14
COLOURS = ("#0969da", "#bc4c00", "#1a7f37")


def lines(series, y_title, x_title):
    """`series` gives each line's points by its name. Both axes start at 0."""
    x_ticks, y_ticks = (_ticks(max(point[axis] for line in series.values() for point in line)) for axis in (0, 1))

    def place(x, y):
        return round(LEFT + (RIGHT - LEFT) * x / x_ticks[-1]), round(BOTTOM - (BOTTOM - TOP) * y / y_ticks[-1])

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>', _text(LEFT, 20, y_title, "start")]
    parts.append(_text((LEFT + RIGHT) // 2, HEIGHT - 8, x_title, "middle"))
    parts += [_text(place(tick, 0)[0], BOTTOM + 18, f"{tick:g}", "middle") for tick in x_ticks]
    for tick in y_ticks:
        y = place(0, tick)[1]
        parts += [f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#d0d7de"/>', _text(LEFT - 8, y + 4, f"{tick:g}", "end")]
    label_y = -math.inf
    for (name, line), colour in sorted(zip(series.items(), COLOURS, strict=False), key=lambda pair: -pair[0][1][-1][1]):
        label_y = max(place(*line[-1])[1] + 4, label_y + LINE_HEIGHT)
        points = " ".join("{},{}".format(*place(*point)) for point in line)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(_text(RIGHT + 8, label_y, name, "start", colour))
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13"'
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])


def _ticks(highest):
    unit = 10 ** math.floor(math.log10(highest / 7))
    step = next(unit * factor for factor in (1, 2, 5, 10) if highest <= 7 * unit * factor)
    return [step * number for number in range(math.ceil(highest / step) + 1)]


def _text(x, y, words, anchor, colour="#24292f"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
