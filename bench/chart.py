"""The GPU's FP16 results as bars, in SVG."""

from collections.abc import Callable, Iterator
from html import escape

from bench import cases
from bench.goals import timed
from bench.results import Entry, Part
from bench.tables import number

WIDTH, BARS_START, LONGEST_BAR, ROW = 720, 230, 410, 26
OUR_COLOUR, PEER_COLOUR = "#0b6bcb", "#a3acb5"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def panel(
    top: int, title: str, entries: list[Entry], value: Callable[[Entry], float]
) -> Iterator[str]:
    yield text(16, top, title, 'font-weight="bold"')
    scale = LONGEST_BAR / max(map(value, entries))
    for row, entry in enumerate(sorted(entries, key=lambda entry: -entry.rate), start=1):
        y, length = top + row * ROW, value(entry) * scale
        colour = OUR_COLOUR if entry.ours else PEER_COLOUR
        yield text(BARS_START - 10, y, entry.contender, 'text-anchor="end"')
        box = f'x="{BARS_START}" y="{y - 14}" width="{length:.1f}" height="18"'
        yield f'<rect {box} fill="{colour}"/>'
        yield text(BARS_START + length + 8, y, number(value(entry)))


def draw_chart(parts: dict[str, Part]) -> str:
    panels: list[tuple[str, str, Callable[[Entry], float]]] = [
        (cases.MANY_CLOUDS, "million points/s (more is better)", lambda entry: entry.rate),
        (cases.ONE_CLOUD, "microseconds (less is better)", lambda entry: entry.microseconds),
    ]
    heading = f"PointNet in FP16 on {parts['gpu'].setting['GPU']}"
    shapes, top = [text(16, 30, heading, 'font-size="17" font-weight="bold"')], 66
    for case, unit, value in panels:
        if entries := timed(parts, "gpu", case=case, precision="fp16"):
            shapes += panel(top, f"{case} of 4096 points: {unit}", entries, value)
            top += (len(entries) + 1) * ROW + 18
    size = f'width="{WIDTH}" height="{top - ROW}"'
    style = 'font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1c2127"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
