"""Running heats side by side, and keeping each row the moment that it is finished."""

import csv
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

from solvers.cases import Case

FORMAT_VERSION = 1
KEY = ["table", "case", "contestant", "threads", "time_limit"]
COLUMNS = [
    *KEY,
    *("problem", "reference", "verdict", "seconds", "objective", "bound", "gap", "nodes", "peak_mib"),
    *("note", "format_version"),
]

# Start-up and compiling come on top of the time limit. A heat that overruns this too has hung.
_SECONDS_OF_GRACE = 300


class Heat(NamedTuple):
    case: Case
    contestant: str
    threads: int
    time_limit: float

    @property
    def key(self) -> tuple[Any, ...]:
        return self.case.table, self.case.name, self.contestant, self.threads, self.time_limit


def run_heats(heats: list[Heat], jobs: int, results: Path) -> Iterator[dict[str, Any]]:
    """Append each heat's row to `results`, and yield it. On Ctrl-C the unfinished heats are dropped."""
    children: list[subprocess.Popen[str]] = []
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(_run, heat, children) for heat in heats]):
            with results.open("a", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
                if file.tell() == 0:
                    writer.writeheader()
                writer.writerow(future.result())
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in children:
            child.kill()


def finished_keys(results: Path) -> set[tuple[Any, ...]]:
    if not results.exists():
        return set()
    with results.open(encoding="utf-8", newline="") as file:
        return {
            (row["table"], row["case"], row["contestant"], int(row["threads"]), float(row["time_limit"]))
            for row in csv.DictReader(file)
            if row["verdict"] != "error"
        }


def _run(heat: Heat, children: list[subprocess.Popen[str]]) -> dict[str, Any]:
    pools = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(heat.threads))
    pipe = subprocess.PIPE
    command = [sys.executable, "-m", "solvers.heat"]
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=os.environ | pools
    ) as child:
        children.append(child)
        try:
            out, errors = child.communicate(json.dumps(heat), heat.time_limit + _SECONDS_OF_GRACE)
        except subprocess.TimeoutExpired:
            child.kill()
            out, errors = "", "it ran far past the time limit"
    if child.returncode == 0 and out:
        outcome = json.loads(out.splitlines()[-1])
    else:
        outcome = {"verdict": "error", "note": (errors.splitlines() or [f"exit code {child.returncode}"])[-1]}
    about = {"problem": heat.case.problem, "reference": heat.case.reference, "format_version": FORMAT_VERSION}
    return dict(zip(KEY, heat.key, strict=True)) | about | outcome
