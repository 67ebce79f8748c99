"""Two workers against one, and memory over 10,000 cases. It takes about two and a half minutes.

Both measure the whole `mipsvm sweep` command, with its start-up and its report. Needs psutil.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SPEED = "--bag-sizes 2,4,6,8 --bags 10 --repeats 20"
MEMORY = "--bag-sizes 2-6 --bags 6 --solver exact,alternating --workers 2"
CASES_PER_REPEAT, ROWS_PER_CASE = 4 * 5, 2


class Sample(NamedTuple):
    rows: int
    megabytes: float  # resident, in the command and all its workers


def run(flags: str, *, watch: bool = False) -> tuple[float, list[Sample]]:
    """The seconds that a sweep takes, and with `watch` its memory as it goes."""
    samples = []
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "mipsvm", "sweep", *flags.split(), "--out", folder]
        start = time.perf_counter()
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while watch and process.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                resident = sum(each.memory_info().rss for each in [process, *process.children()])
                samples.append(
                    Sample(Path(folder, "results.csv").read_bytes().count(b"\n") - 1, resident / 1e6)
                )
            time.sleep(0.1)
        if process.wait():
            sys.exit(f"this failed: {' '.join(line)}")
        return time.perf_counter() - start, samples


def main() -> None:
    run("--bag-sizes 2 --repeats 1")  # so that no run below compiles
    one, two = (run(f"{SPEED} --workers {workers}")[0] for workers in (1, 2))
    print(f"{SPEED}\n  one worker {one:.1f} s, two workers {two:.1f} s: {one / two:.2f} times as fast")

    seconds, samples = run(f"{MEMORY} --repeats {10_000 // CASES_PER_REPEAT}", watch=True)
    print(f"{MEMORY}\n  10,000 cases in {seconds:.1f} s")
    for cases in 1_000, 2_500, 5_000, 7_500, 10_000:
        peak = max(sample.megabytes for sample in samples if sample.rows <= cases * ROWS_PER_CASE)
        print(f"  peak memory up to {cases:>6,} cases: {peak:.0f} MB")


if __name__ == "__main__":
    main()
