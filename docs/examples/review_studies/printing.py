"""Results as Markdown."""

import numpy as np


def percent(values):
    """The mean ± the standard deviation."""
    spread = f" ± {100 * np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    return f"{100 * np.mean(values):.1f}{spread}"


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for cells in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, cells)), "|")
