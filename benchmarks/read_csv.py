"""Time and peak memory of `read_bags` on a large CSV, beside plain `pandas.read_csv`.

    python benchmarks/read_csv.py [--rows N] [--features N] [--repeats N]

Each reading runs in a fresh process. Its peak memory is that of the whole process, interpreter included.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from mipsvm import read_bags

READERS = {"pandas.read_csv": pd.read_csv, "mipsvm.read_bags": read_bags}
BAG_SIZE = 10


def write_table(path: Path, rows: int, features: int) -> None:
    """Bags with text ids. Formatting numbers takes longer than reading them, so 10,000 rows recur."""
    values = np.random.default_rng(0).normal(size=(10_000, features))
    lines = [",".join(f"{value:.6f}" for value in row) for row in values]
    with path.open("w") as file:
        file.write(",".join(["bag", "label", *(f"x{number + 1}" for number in range(features))]) + "\n")
        for row in range(rows):
            bag = row // BAG_SIZE
            file.write(f"b{bag},{bag % 2},{lines[row % len(lines)]}\n")


def measure(reader: str, path: Path) -> tuple[float, int]:
    """Seconds, and peak bytes."""
    start = time.perf_counter()
    READERS[reader](path)
    seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    runs: dict[str, list[tuple[float, int]]] = {reader: [] for reader in READERS}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bags.csv")
        write_table(path, args.rows, args.features)
        print(
            f"{args.rows:,} rows by {args.features} features, {path.stat().st_size / 2**20:.0f} MiB of text"
        )
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            for reader in list(READERS) * args.repeats:
                runs[reader].append(pool.submit(measure, reader, path).result())

    array = 8 * args.rows * args.features
    seconds = {reader: np.median([run[0] for run in runs[reader]]) for reader in READERS}
    for reader in READERS:
        peak = max(run[1] for run in runs[reader])
        ratio = seconds[reader] / seconds["pandas.read_csv"]
        print(
            f"{reader:17} {seconds[reader]:6.2f} s ({ratio:.2f} x pandas)"
            f"  peak {peak / 2**20:5.0f} MiB ({peak / array:.2f} x the array)"
        )


if __name__ == "__main__":
    main()
