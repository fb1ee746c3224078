"""Draws the start-up rows of `make bench BENCH_FLAGS='--json FILE'` as SVG: chart.py FILE."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

ROWS = [
    "run, stock bundle, 30 ms apart",
    "create + start + delete, podman's seccomp rules",
    "exec into a running container",
    "run -p of true, as an ordinary user",
]
OURS, LEFT_OUT = "sandlock-oci", "runc"
WIDTH, LINE, BARS_START, LONGEST_BAR = 640, 22, 110, 450


def text(x: float, line: int, words: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{line * LINE + 15}" font-weight="{weight}">{escape(words)}</text>'


def lines(results: dict[str, dict[str, float]]) -> Iterator[tuple[str, float | None]]:
    for title in ROWS:
        yield title, None
        yield from ((name, time) for name, time in results[title].items() if name != LEFT_OUT)


def main() -> None:
    entries = list(lines(json.loads(Path(sys.argv[1]).read_text())))
    scale = LONGEST_BAR / max(time or 0 for _, time in entries)
    size = f'width="{WIDTH}" height="{(len(entries) + 1) * LINE}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    print(f'<rect {size} fill="white"/>')
    for line, (name, time) in enumerate(entries):
        if time is None:
            print(text(8, line, name, "bold"))
            continue
        colour, length = "#1f6feb" if name == OURS else "#9aa0a6", time * scale
        place = f'x="{BARS_START}" y="{line * LINE + 3}" width="{length:.0f}" height="{LINE - 6}"'
        print(text(20, line, name), f'<rect {place} fill="{colour}"/>')
        print(text(BARS_START + length + 6, line, f"{time:.1f} ms"))
    print("</svg>")


if __name__ == "__main__":
    main()
