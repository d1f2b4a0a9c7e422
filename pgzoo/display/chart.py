"""A curve in a few lines of text."""

from collections.abc import Sequence

import numpy as np
from rich.console import ConsoleOptions
from rich.text import Text

from pgzoo.display.text import number

_HEIGHT, _WIDEST = 6, 60
_BLOCKS, _PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", " ___#####"


def chart(
    title: str, steps: Sequence[float], values: Sequence[float], room: ConsoleOptions
) -> Text:
    low, high = min(values), max(values)
    labels = [number(high), *[""] * (_HEIGHT - 2), number(low) if low < high else ""]
    margin = max(map(len, labels))
    width = max(10, min(_WIDEST, room.max_width - margin - 2))
    points = np.interp(np.linspace(steps[0], steps[-1], width), steps, values)
    shares = (points - low) / (high - low) if low < high else np.ones(width)
    eighths = (1 + shares * (8 * _HEIGHT - 1)).round().astype(int)
    blocks = _PLAIN_BLOCKS if room.ascii_only else _BLOCKS
    text = Text(no_wrap=True).append(f"{title}\n", "bold")
    for row, label in enumerate(labels):
        fills = (eighths - 8 * (_HEIGHT - 1 - row)).clip(0, 8)
        text.append(f"{label:>{margin}} ").append("".join(blocks[n] for n in fills) + "\n", "cyan")
    first, last = f"{steps[0]:,.0f}", f"{steps[-1]:,.0f} steps"
    return text.append(f"{'':{margin}} {first} {last:>{max(0, width - len(first) - 1)}}", "dim")
