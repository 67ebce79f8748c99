"""Small instances of the four problems, each with its proven optimum and the paper's heuristic's value."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mipsvm.errors import InputError
from mipsvm.io import read_bags
from mipsvm.problem import Problem

__all__ = ["Instance", "load", "names"]

_FOLDER = Path(__file__).parent
_SETTINGS = {"C": float, "kernel": str, "gamma": float, "theta_pos": float, "theta_neg": float, "slack": str}


class Instance(NamedTuple):
    """A problem, its `optimum`, and the objective that `alternating` reaches on it, as `heuristic`."""

    name: str
    problem: Problem
    optimum: float
    heuristic: float


def names() -> list[str]:
    """The names of all instances. Each starts with its problem's number, as p1 to p4."""
    return list(_index())


def load(name: str) -> Instance:
    if name not in _index():
        raise InputError(f"there is no instance {name!r}: mipsvm.instances.names() lists them")
    row = _index()[name]
    settings: dict = {key: kind(row[key]) for key, kind in _SETTINGS.items() if row[key]}
    problem = Problem(read_bags(_FOLDER / row["file"]), row["problem"], **settings)
    return Instance(name, problem, float(row["optimum"]), float(row["heuristic"]))


@cache
def _index() -> dict[str, dict[str, str]]:
    with (_FOLDER / "index.csv").open(encoding="utf-8", newline="") as file:
        return {Path(row["file"]).stem: row for row in csv.DictReader(file)}
