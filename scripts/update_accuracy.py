#!/usr/bin/env python3
"""Rewrite the figures and plot of docs/accuracy.md, and the limits that CI holds them to.

Arguments other than --flopcast are passed on to `flopcast validate`.
"""

import argparse
import csv
import json
import math
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

Record = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/accuracy.md"
PLOT = ROOT / "docs/accuracy.svg"
LIMITS = ROOT / "tests/accuracy/limits.csv"

TESTS = {
    "nothing": "As fitted",
    "rows": "Unseen rows",
    "model": "Unseen model",
    "group": "Unseen group",
    "chip": "Unseen chip",
}
MAIN_TESTS = ("rows", "model")
COLOURS = {"gpu": "#2a7ab9", "tpu": "#d9731a", "cpu": "#3a9a5c"}
PANEL, MARGIN, COLUMNS, MOST_POINTS = 230, 60, 3, 400


def headline_scores(result: Record) -> dict[tuple[str, str, str], dict[str, Record]]:
    """The scores of each table, figure and kind of chip, by what was held out."""
    scores: dict[tuple[str, str, str], dict[str, Record]] = defaultdict(dict)
    for score in result["scores"]:
        if score["by"] == "kind":
            scores[score["table"], score["figure"], score["name"]][score["held_out"]] = score
    return {key: tests for key, tests in scores.items() if len(tests) > 1}


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def score_table(result: Record, main_test: str) -> str:
    scores = {key: tests for key, tests in headline_scores(result).items() if main_test in tests}
    shown = [test for test in TESTS if any(test in tests for tests in scores.values())]

    def cell(score: Record | None) -> str:
        if score is None:
            return ""
        errors = f"{score['median_percent']:.1f} / {score['p90_percent']:.0f}"
        return errors if score["held_out"] == "nothing" else f"{errors} ({score['coverage']:.0%})"

    rows = [
        [table, f"`{figure}`", kind.upper(), f"{tests[main_test]['rows']:,}"]
        + [cell(tests.get(test)) for test in shown]
        for (table, figure, kind), tests in scores.items()
    ]
    return markdown_table(["Table", "Figure", "Chips", "Rows", *(TESTS[t] for t in shown)], rows)


def figures(result: Record) -> str:
    fitting = ", ".join(f"{m['fit']} of {m['rows']} in {m['table']}" for m in result["memory"])
    counts = f"Runs judged to fit: {fitting}. Rows without a forecast: {len(result['errors'])}."
    return "\n\n".join([score_table(result, "model"), score_table(result, "rows"), counts])


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{words}</text>'


def panel(title: str, rows: list[Record]) -> list[str]:
    """Forecast against measured, on equal logarithmic axes."""
    logs = [math.log10(row[column]) for row in rows for column in ("measured", "forecast")]
    low, high = min(logs) - 0.1, max(logs) + 0.1

    def place(value: float) -> float:
        return PANEL * (math.log10(value) - low) / (high - low)

    parts = [
        text(PANEL / 2, -10, title, 'font-weight="bold"'),
        text(PANEL / 2, PANEL + 30, "measured"),
        text(-PANEL / 2, -40, "forecast", 'transform="rotate(-90)"'),
        f'<path d="M0 0V{PANEL}H{PANEL}V0ZM0 {PANEL}L{PANEL} 0" fill="none" stroke="#888"/>',
    ]
    for power in range(math.floor(low), math.ceil(high)):
        for tick in [10**power * step for step in ((1, 2, 5) if high - low < 2 else (1,))]:
            if not 0 <= (at := place(tick)) <= PANEL:
                continue
            label = f"{tick:g}" if -3 < power < 4 else f"{tick / 10**power:g}e{power}"
            parts += [
                f'<path d="M{at:.0f} 0V{PANEL}M0 {PANEL - at:.0f}H{PANEL}" stroke="#0001"/>',
                text(at, PANEL + 14, label),
                text(-4, PANEL - at + 4, label, 'text-anchor="end"'),
            ]
    for kind, colour in COLOURS.items():
        own = [row for row in rows if row["kind"] == kind]
        dots = "".join(
            f"M{place(row['measured']):.1f} {PANEL - place(row['forecast']):.1f}h0"
            for row in own[:: 1 + len(own) // MOST_POINTS]
        )
        if dots:
            parts.append(f'<path d="{dots}" stroke="{colour}" class="dots"/>')
    return parts


def plot(result: Record) -> str:
    panels: dict[str, list[Record]] = defaultdict(list)
    for row in sorted(result["rows"], key=lambda row: row["held_out"]):
        if row["held_out"] in MAIN_TESTS:
            panels[f"{row['table']}: {row['figure']}"].append(row)
    pitch = PANEL + MARGIN + 10
    width, height = COLUMNS * pitch + 10, math.ceil(len(panels) / COLUMNS) * pitch + 30
    kinds = [k for k in COLOURS if any(r["kind"] == k for rows in panels.values() for r in rows)]
    key = " ".join(f'<tspan fill="{COLOURS[kind]}">● {kind.upper()}</tspan>' for kind in kinds)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"',
        'font-family="sans-serif" font-size="11" text-anchor="middle">',
        "<style>.dots{stroke-width:3.5;stroke-linecap:round;stroke-opacity:.7}</style>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(width / 2, 20, key, 'font-size="13"'),
    ]
    for i, (title, rows) in enumerate(panels.items()):
        x, y = MARGIN + i % COLUMNS * pitch, MARGIN + i // COLUMNS * pitch
        parts += [f'<g transform="translate({x} {y})">', *panel(title, rows), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def limit(score: Record) -> Record:
    """The score, with room for another compiler's rounding to move a quantile by a row or two."""
    in_range, fitting = 100 * score["coverage"], 100 * score["fitting"]
    return {
        "table": score["table"],
        "figure": score["figure"],
        "kind": score["name"],
        "held_out": score["held_out"],
        "rows": score["rows"],
        "median_percent": round(1.05 * score["median_percent"] + 0.2, 1),
        "p90_percent": round(1.05 * score["p90_percent"] + 0.5, 1),
        "least_in_range_percent": min(70, math.floor(in_range) - 3),
        "most_in_range_percent": max(90, math.ceil(in_range) + 3),
        "least_fit_percent": min(97, math.floor(fitting)),
    }


def write_limits(result: Record) -> None:
    limits = [
        limit(score)
        for tests in headline_scores(result).values()
        for test, score in tests.items()
        if test != "nothing"
    ]
    with LIMITS.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(limits[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(limits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--flopcast", default=ROOT / "build/flopcast")
    parser.add_argument("--tables", required=True, help="the folder of kernel measurements")
    arguments, others = parser.parse_known_args()
    command = [
        arguments.flopcast,
        "validate",
        "--format",
        "json",
        "--tables",
        arguments.tables,
    ]
    result = json.loads(subprocess.check_output([*command, *others]))

    marked = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
    PAGE.write_text(marked.sub(lambda _: figures(result) + "\n", PAGE.read_text("utf-8")), "utf-8")
    PLOT.write_text(plot(result), "utf-8")
    write_limits(result)


if __name__ == "__main__":
    main()
