#!/usr/bin/env python3
"""Draws docs/speed.svg from the table of published nets in docs/performance.md."""

from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
# The table's column, the title, and where the bars start.
PANELS = ((3, "Training, times PyTorch", 130), (6, "Inference, times the faster runtime", 440))
UNIT, PITCH, TOP, WIDTH = 80, 20, 34, 750


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    section = (DOCS / "performance.md").read_text().split("## Published nets")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")][2:]
    rows = [[cell.strip(" *") for cell in line.split("|")[1:-1]] for line in lines]
    bottom = TOP + PITCH * len(rows)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    shapes += [text(122, TOP + PITCH * i + 12, row[0], "end") for i, row in enumerate(rows)]
    for column, title, left in PANELS:
        shapes.append(text(left, 20, title))
        shapes.append(f'<path d="M{left + UNIT} {TOP - 4}V{bottom}" stroke="#bbb"/>')
        shapes.append(text(left + UNIT, bottom + 14, "a tie", "middle"))
        for i, row in enumerate(rows):
            ratio, y = float(row[column]), TOP + PITCH * i
            size = f'width="{UNIT * ratio:g}" height="15"'
            colour = "#3b6ea5" if ratio >= 1 else "#c8553d"
            shapes.append(f'<rect x="{left}" y="{y}" {size} fill="{colour}"/>')
            shapes.append(text(left + UNIT * max(ratio, 1) + 5, y + 12, row[column]))
    style = f'width="{WIDTH}" height="{bottom + 24}" font-family="sans-serif" font-size="13"'
    svg = [f'<svg xmlns="http://www.w3.org/2000/svg" {style}>', *shapes, "</svg>\n"]
    (DOCS / "speed.svg").write_text("\n".join(svg))


if __name__ == "__main__":
    main()
