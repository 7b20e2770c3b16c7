"""Writes results as Markdown tables and as an SVG bar chart."""

import math
import statistics
from html import escape

from .results import Results, Row

TITLES = {
    "primfuse": "primfuse",
    "ort": "ONNX Runtime",
    "openvino": "OpenVINO",
    "torch": "PyTorch",
    "inductor": "torch.compile",
    "xla": "XLA",
}


def summary(rows: list[Row]) -> str:
    ratios = [row.ratio for row in rows if row.ratio]
    if not ratios:
        return "no ratios"
    text = f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}"
    return text if len(ratios) == len(rows) else f"{text}, {len(rows) - len(ratios)} without a ratio"


def markdown(results: Results) -> str:
    lines = [
        f"{results.setup}.",
        "",
        "Times are microseconds. The ratio is the fastest peer's time over primfuse's; losses are bold.",
    ]
    for group, rows in results.groups().items():
        engines = [e for e in TITLES if any(e in row.seconds or e in row.errors for row in rows)]
        lines += ["", f"### {group}: {summary(rows)}", ""]
        lines += [
            f"| Case | {' | '.join(TITLES[e] for e in engines)} | Ratio |",
            "|---|" + "--:|" * (len(engines) + 1),
        ]
        for row in rows:
            cells = [
                f"{row.seconds[e] * 1e6:.1f}" if e in row.seconds else "failed" if e in row.errors else ""
                for e in engines
            ]
            ratio = (
                "" if row.ratio is None else f"**{row.ratio:.2f}**" if row.ratio < 1 else f"{row.ratio:.2f}"
            )
            lines.append(f"| {row.name} | {' | '.join(cells)} | {ratio} |")
        if errors := [
            f"- {TITLES[e]} on {r.name}: {' '.join(why.split())}" for r in rows for e, why in r.errors.items()
        ]:
            lines += ["", *errors]
    return "\n".join(lines) + "\n"


def chart(results: Results) -> str:
    """Bars from 1 on a log scale. The chart has its own white ground, so it reads on a dark page too."""
    ratios = [1.0, *(row.ratio for row in results.rows if row.ratio)]
    low, high = math.floor(math.log2(min(ratios) / 1.2)), math.ceil(math.log2(max(ratios) * 1.2))
    left, span, step, top = 30 + 7 * max((len(row.name) for row in results.rows), default=0), 480, 18, 50
    bottom = top + step * (len(results.rows) + 2 * len(results.groups()))
    width, height = left + span + 50, bottom + 26

    def x_of(ratio: float) -> float:
        return left + span * (math.log2(ratio) - low) / (high - low)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'

    bold, middle, end = 'font-weight="bold"', 'text-anchor="middle"', 'text-anchor="end"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        text(12, 22, "Fastest peer's time over primfuse's (log scale; above 1, primfuse is faster)", bold),
    ]
    ticks = [2.0**power for power in range(low, high + 1)]
    parts += [text(x_of(tick), y, f"{tick:g}", middle) for tick in ticks for y in (top - 4, bottom + 16)]
    y = top
    for group, rows in results.groups().items():
        parts.append(text(12, y + step + 8, f"{group}: {summary(rows)}", bold))
        y += 2 * step
        for tick in ticks:
            stroke = "#57606a" if tick == 1 else "#d8dee4"
            parts.append(f'<path d="M{x_of(tick):.1f} {y}v{step * len(rows)}" stroke="{stroke}"/>')
        for row in rows:
            parts.append(text(left - 10, y + 13, row.name, end))
            start, stop = sorted((x_of(1), x_of(row.ratio or 1)))
            fill = "#0072b2" if (row.ratio or 1) >= 1 else "#d55e00"
            parts.append(
                f'<rect x="{start:.1f}" y="{y + 3}" width="{stop - start:.1f}" height="12" fill="{fill}"/>'
            )
            parts.append(text(stop + 5, y + 13, f"{row.ratio:.2f}" if row.ratio else "no ratio"))
            y += step
    return "\n".join([*parts, "</svg>\n"])
