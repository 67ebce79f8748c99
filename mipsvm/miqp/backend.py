"""What all MIP back ends do around their solver: refuse, start, build, and try again."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from mipsvm.errors import SolverError
from mipsvm.heuristics import alternating
from mipsvm.miqp.formulation import Formulation, Limit, require_size
from mipsvm.miqp.search import Ending, Search
from mipsvm.monitor import Monitor
from mipsvm.objective import Scored
from mipsvm.options import Options
from mipsvm.problem import Problem
from mipsvm.result import SMALLEST_GAP, Answer

# Building and loading cannot be interrupted, and at this size they take about a second.
LARGEST_SOLVED = Limit(instances=2_000, coefficients=150_000)

# U is a little above the incumbent, so that rounding cannot cut the incumbent off.
_ROOM = 1 + 1e-6


@dataclass(frozen=True)
class Backend:
    """A general solver: its name, its Python package, how to install that, and the call that runs it."""

    name: str
    package: str
    install: str
    optimize: Callable[[Search], Ending]

    def require_installed(self) -> None:
        try:
            import_module(self.package)
        except ImportError:
            raise SolverError(
                f"the solver {self.name} needs the package {self.package}: "
                f"run {self.install} in a clone of mipsvm, or use the solver exact"
            ) from None

    def prepare(self, problem: Problem, options: Options) -> None:
        require_size(problem, LARGEST_SOLVED, self.name, compact=True)
        self.require_installed()
        modeler(options.modeler)
        alternating.prepare(problem, options)

    def solve(self, problem: Problem, options: Options, monitor: Monitor) -> Answer:
        best, bound, nodes = first_incumbent(problem, options, monitor), 0.0, 0
        forms = modeler(options.modeler)
        while not monitor.stopped:
            monitor.report(best.objective, bound, nodes)
            form = Formulation(problem, best.objective * _ROOM, compact=True)
            model = forms.build(form)
            if monitor.stopped:
                break
            search = Search(
                form, forms.compile_model(model), options, monitor, start=best, typical=best.objective
            )
            if not monitor.stopped:
                self.run(search)
            assert search.best is not None
            best, bound, nodes = search.best, max(bound, search.bound), nodes + search.nodes
            proved = best.objective - bound <= max(options.gap, SMALLEST_GAP) * best.objective
            # A better incumbent gives a smaller M and a better scale, which may yet bring the proof.
            if proved or best.objective > 0.9 * form.upper_bound:
                break
        return Answer(best, bound, monitor.stopped, nodes)

    def run(self, search: Search) -> Ending:
        """Run the solver, and score what it leaves."""
        monitor = search.monitor
        ending = "infeasible" if search.scaled.is_infeasible else self.optimize(search)
        if ending == "interrupted" and not monitor.stopped:
            monitor.interrupted = True  # Gurobi and CPLEX take Ctrl-C for themselves
        elif ending == "time_limit":
            monitor.time_limit = min(monitor.time_limit, monitor.seconds)  # the solver's clock may be ahead
        if ending in ("infeasible", "failed"):
            search.retract()
        search.settle()
        return ending


def modeler(name: str) -> Any:
    """The module that builds and compiles models with Pyomo or cvxpy."""
    return import_module(f"mipsvm.miqp.{name}_form")


def first_incumbent(problem: Problem, options: Options, monitor: Monitor) -> Scored:
    return alternating.solve(problem, options, monitor).best
