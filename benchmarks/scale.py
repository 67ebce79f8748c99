"""Time and peak memory of the heuristics on large data, and how well the time limit is kept.

python benchmarks/scale.py size
python benchmarks/scale.py limits FOLDER_OF_MAT_FILES
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from mipsvm import Problem, Result, read_bags, solve
from mipsvm.options import PROBLEMS
from mipsvm.study import generate

LIMIT = 1.0


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def in_new_process(function: Any, *args: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def size_row(name: str) -> str:
    def train(instances: int, solver: str, time_limit: float) -> Result:
        bags = generate(instances // 10, 10, problem=name, dimension=100, seed=0)
        return solve(Problem(bags, name), solver, time_limit=time_limit)

    small, large = (train(instances, "alternating", 600) for instances in (10_000, 100_000))
    train(100_000, "local-search", large.seconds + 3)
    runs = " | ".join(f"{result.seconds:.2f} s, {len(result.rounds)} rounds" for result in (small, large))
    return f"| {name} | {runs} | {large.seconds / small.seconds:.1f} | {peak_mib():.0f} MiB |"


def limits_row(path: Path) -> str:
    bags, cells = read_bags(path), []
    for solver in "alternating", "local-search", "exact":
        longest = 0.0
        for number, kernel in (1, "linear"), (4, "linear"), *([(2, "rbf"), (3, "rbf")] * (solver == "exact")):
            run = partial(solve, Problem(bags, number, kernel=kernel), solver)
            if not longest:
                run(time_limit=1e-3)
            start = time.perf_counter()
            run(time_limit=LIMIT)
            longest = max(longest, time.perf_counter() - start)
        cells.append(f"{longest:.2f} s, {peak_mib():.0f} MiB")
    return f"| {path.name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["size", "limits"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    args = parser.parse_args()
    if args.benchmark == "size":
        print(
            "| Problem | 10,000 instances | 100,000 instances | Ratio | Peak memory |",
            "| --- " * 5 + "|",
            sep="\n",
        )
        for problem in PROBLEMS:
            print(in_new_process(size_row, problem), flush=True)
    else:
        print("| File | alternating | local-search | exact |", "| --- " * 4 + "|", sep="\n")
        for file in sorted(args.folder.glob("*.mat")):
            print(in_new_process(limits_row, file), flush=True)
