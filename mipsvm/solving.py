"""The table of solvers, and `solve`."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

from mipsvm.errors import InputError
from mipsvm.monitor import Monitor, Progress
from mipsvm.options import SOLVERS, Options, require_choice
from mipsvm.problem import Problem
from mipsvm.result import Result, conclude

# Each module has `prepare(problem, options)`, which refuses what it cannot solve and then loads or
# compiles what it needs, and `solve(problem, options, monitor) -> Answer`. Only the second is timed.
_MODULES = {
    "exact": "mipsvm.exact.branch_and_bound",
    "enumerate": "mipsvm.exact.enumeration",
    "scip": "mipsvm.miqp.scip",
    "highs": "mipsvm.miqp.highs",
    "gurobi": "mipsvm.miqp.gurobi",
    "cplex": "mipsvm.miqp.cplex",
    "alternating": "mipsvm.heuristics.alternating",
    "local-search": "mipsvm.heuristics.local_search",
}


def solve(
    problem: Problem,
    solver: str = "exact",
    *,
    time_limit: float = Options.time_limit,
    gap: float = Options.gap,
    threads: int | None = Options.threads,
    seed: int = Options.seed,
    modeler: str = Options.modeler,
    update: str = Options.update,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Solve a problem. At the time limit or on Ctrl-C, return the best solution so far.

    Args:
        solver: exact, enumerate, scip, highs, gurobi, cplex, alternating or local-search.
        time_limit: in seconds, or `inf`.
        gap: the relative gap within which a solution counts as optimal.
        threads: None for all cores.
        modeler: pyomo or cvxpy, for the MIP back ends.
        update: repair or hold, the rule of Algorithm 1 in `alternating`.
        on_progress: called a few times a second with the nodes, incumbent and bound.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"expected a Problem, but got {type(problem).__name__}")
    options = Options(time_limit, gap, threads, seed, modeler, update)
    require_choice("solver", solver, SOLVERS)
    module = import_module(_MODULES[solver])
    module.prepare(problem, options)
    with _thread_pools().limit(limits=options.workers):
        monitor = Monitor(options.time_limit, on_progress)
        with monitor.catching_interrupts():
            answer = module.solve(problem, options, monitor)
        return conclude(problem, solver, answer, options, monitor)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
