"""From what a user passes as `problem` and `solver` to the lists that a study runs."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from mipsvm.errors import InputError
from mipsvm.heuristics.user import Heuristic, name_of
from mipsvm.options import HEURISTICS, SOLVERS, require
from mipsvm.solving import find_solver

Solver: TypeAlias = str | Heuristic
Solvers: TypeAlias = Solver | Iterable[Solver] | Mapping[str, Solver]

PROVERS = tuple(name for name in SOLVERS if name not in HEURISTICS)


def as_list(name: str, values: Any) -> list[Any]:
    """A setting's values, from one value, several, or text with commas."""
    if isinstance(values, str):
        values = [part.strip() for part in values.split(",") if part.strip()]
    values = list(values) if isinstance(values, Iterable) else [values]
    require(values, name, "at least one value", values)
    return values


def line_up(solvers: Solvers) -> dict[str, Solver]:
    """Each solver under its name, with users' heuristics loaded. A mapping gives names of its own."""
    if isinstance(solvers, Mapping):
        named = [(str(name), solver) for name, solver in as_list("solver", solvers.items())]
    else:
        named = [(name_of(solver), solver) for solver in as_list("solver", solvers)]
    lineup: dict[str, Solver] = {}
    for name, solver in named:
        found = find_solver(solver)
        if (name in SOLVERS or isinstance(found, str)) and found != name:
            raise InputError(f"our own solvers keep their names: {name_of(solver)} cannot be called {name!r}")
        if lineup.setdefault(name, found) != found:
            raise InputError(f"two solvers are called {name!r}: name them, as in solver={{'a': f, 'b': g}}")
    return lineup


def with_prover(lineup: dict[str, Solver]) -> dict[str, Solver]:
    """Excess needs a bound, so `exact` joins a lineup of heuristics."""
    return lineup if set(lineup) & set(PROVERS) else {"exact": "exact"} | lineup
