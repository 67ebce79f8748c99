"""Solving a model to which the user has added rows."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from mipsvm.errors import InputError, SolverError
from mipsvm.heuristics import alternating
from mipsvm.miqp.backend import LARGEST_SOLVED, first_incumbent, modeler
from mipsvm.miqp.formulation import Formulation, require_size
from mipsvm.miqp.program import Program
from mipsvm.miqp.search import Search
from mipsvm.monitor import Monitor, Progress
from mipsvm.options import MIP_SOLVERS, MODELERS, Options, require_choice
from mipsvm.result import Answer, Result, conclude


def solve_model(
    model: Any,
    solver: str = "scip",
    *,
    time_limit: float = Options.time_limit,
    gap: float = Options.gap,
    threads: int | None = Options.threads,
    seed: int = Options.seed,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Solve a model from `pyomo_model` or `cvxpy_model`, with any linear rows and variables added to it.

    The result is scored at the solver's own labels and hyperplane, and the model's variables hold them
    afterwards. The solver is scip, highs, gurobi or cplex, and the other arguments are those of `solve`.
    """
    require_choice("solver", solver, MIP_SOLVERS)
    options = Options(time_limit, gap, threads, seed)
    forms, form = _recognise(model)
    backend = import_module(f"mipsvm.miqp.{solver}").BACKEND
    require_size(form.problem, LARGEST_SOLVED, solver, compact=False)
    backend.require_installed()
    alternating.prepare(form.problem, options)

    monitor = Monitor(options.time_limit, on_progress)
    with monitor.catching_interrupts():
        program = forms.compile_model(model)
        _require_fair_edits(form, program.tidied())
        # The heuristic knows nothing of the new rows. It gives the scale, and has a monitor of its own.
        typical = first_incumbent(form.problem, options, Monitor(monitor.remaining / 10)).objective
        search = Search(form, program, options, monitor, start=None, typical=typical)
        ending = backend.run(search)
    if search.best is None:
        reasons = {
            "infeasible": "its rows contradict one another, or its M is too small",
            "interrupted": "it was interrupted",
            "time_limit": "the time limit came first",
            "failed": "it ran into numerical trouble",
            "finished": "the solver's labels break the problem's quotas, so keep the θ rows",
        }
        raise SolverError(f"{solver} found no solution of the model: {reasons[monitor.stopped or ending]}")
    program.load(search.best_point)
    answer = Answer(search.best, search.bound, monitor.stopped, search.nodes)
    return conclude(form.problem, solver, answer, options, monitor)


def _recognise(model: Any) -> tuple[Any, Formulation]:
    package = type(model).__module__.partition(".")[0]
    if package in MODELERS and (form := modeler(package).formulation_of(model)):
        return modeler(package), form
    raise InputError(f"expected a model from pyomo_model or cvxpy_model, but got {type(model).__name__}")


def _require_fair_edits(form: Formulation, program: Program) -> None:
    """Refuse the edits under which the solver's "optimal" would be about something else."""
    width, end = form.phi.shape[1], form.n_continuous
    added = np.zeros(len(program.cost) - end)
    curvature = np.r_[np.ones(width), np.zeros(end - width), added]
    cost = np.r_[np.zeros(width + 1), form.slack_costs, added]
    if not np.allclose([program.curvature, program.cost], [curvature, cost], rtol=1e-12, atol=0):
        raise InputError("the objective must stay ½‖w‖² + C·Σξ")

    margin_rows = len(form.may_be_positive) + len(form.may_be_negative)
    lower = np.r_[np.full(width + 1, -np.inf), np.zeros(len(form.slack_costs))]
    untouched = (
        np.count_nonzero(np.diff(program.matrix[:, :end].indptr)) == margin_rows
        and (program.lower[:end] == lower).all()
        and np.isinf(program.upper[:end]).all()
    )
    if not (untouched or form.has_own_m):
        raise InputError(
            "the model's rows or bounds on w, b or xi were changed, and its M holds only under rows on z: "
            "build it with big_m= at least 1 more than any |score| at the optimum"
        )
