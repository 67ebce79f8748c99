"""One run of a general solver: its settings, its clock, and what we believe of its reports."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Literal

import numpy as np

from mipsvm.errors import SolverError
from mipsvm.miqp.formulation import Formulation
from mipsvm.miqp.program import Program, Scaled
from mipsvm.monitor import Monitor
from mipsvm.objective import Scored, broken_quota
from mipsvm.options import Options
from mipsvm.qp import refit

# How a solver says that it ended. "failed" means numerical trouble, after which its bound is void.
Ending = Literal["finished", "time_limit", "interrupted", "infeasible", "failed"]

# The least integrality and feasibility tolerance that all four solvers accept.
TOLERANCE = 1e-9
_SECONDS_BETWEEN_POLLS = 0.05


class LicenceError(SolverError):
    """A solver's licence is missing, or does not cover a model of this size."""


class Search:
    """What a back end works with. It loads `program`, calls `run`, and passes on what the solver finds.

    `offer` and `prove` take the solver's own scaled numbers, and only store them, so they are safe in
    callbacks. Nothing is believed until `settle` has rounded, refitted and scored it.

    Args:
        start: the first incumbent. Without one the model counts as edited: a point is then scored as it
            stands, since a refit knows nothing of the user's rows.
        typical: about the size of the optimum.
        tight: replace the solver's default tolerances by `TOLERANCE`, and ask for half the gap.
        indicators: state the margin rows as indicator constraints instead of with M.
    """

    def __init__(
        self,
        form: Formulation,
        program: Program,
        options: Options,
        monitor: Monitor,
        *,
        start: Scored | None,
        typical: float,
        tight: bool = True,
        indicators: bool = False,
    ) -> None:
        self.form, self.options, self.monitor = form, options, monitor
        self.tight, self.indicators = tight, indicators
        self.scaled = Scaled(program.tidied(), typical)
        self.program = self.scaled.program
        self.start = None if start is None else self.scaled.scale(form.point(start))
        self.best = start
        self.best_point: np.ndarray | None = None
        self.nodes = 0
        self._offered: list[np.ndarray] = []
        self._claimed = 0.0

    @property
    def gap(self) -> float:
        """The gap to ask of the solver. The other half is for what its tolerances leak."""
        return self.options.gap / 2 if self.tight else self.options.gap

    @property
    def seconds(self) -> float:
        """The time that is left, as a finite number."""
        return min(self.monitor.remaining, 1e9)

    @property
    def seed(self) -> int:
        return self.options.seed % 2_000_000_000

    @property
    def claimed_bound(self) -> float:
        """The solver's own bound, in the problem's units."""
        return self._claimed / self.scaled.weight

    @property
    def bound(self) -> float:
        """The part of the solver's bound that is proven."""
        if not self.form.trustworthy:
            return 0.0
        if self.start is not None or self.form.has_own_m:
            return self.claimed_bound
        # M was made for optima up to the user's U, and may cut off any that lie above.
        return min(self.claimed_bound, self.form.upper_bound)

    def offer(self, values: object) -> None:
        self._offered.append(np.array(values, dtype=float)[: len(self.program.cost)])

    def prove(self, bound: float, nodes: float) -> None:
        self.nodes = int(nodes)
        # Solvers write "no bound yet" and "infeasible" as huge numbers of either sign.
        if abs(bound) < 1e19:
            self._claimed = max(self._claimed, bound)

    def retract(self) -> None:
        self._claimed = 0.0

    def run(self, optimize: Callable[[], object], abort: Callable[[], object]) -> None:
        """Call the solver in a thread, so that this one can see Ctrl-C and report progress meanwhile."""
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(optimize)
            try:
                while wait([call], _SECONDS_BETWEEN_POLLS).not_done:
                    if self.monitor.stopped:
                        abort()
                    self.settle()
            finally:
                while not call.done():
                    abort()
                    wait([call], _SECONDS_BETWEEN_POLLS)
            call.result()

    def settle(self) -> None:
        """Score the latest point that was offered, and report progress."""
        if self._offered:
            count = len(self._offered)
            self.consider(self._offered[count - 1])
            del self._offered[:count]
        if self.best is not None:
            self.monitor.report(self.best.objective, min(self.bound, self.best.objective), self.nodes)

    def consider(self, values: np.ndarray) -> Scored | None:
        """Score one of the solver's points, and keep it if it is the best so far."""
        point = self.scaled.unscale(values)
        labels = self.form.labels(point)
        if broken_quota(self.form.problem, labels):
            return None
        found = self.form.score(point) if self.start is None else refit(self.form.problem, labels)
        if self.best is None or found.objective < self.best.objective:
            self.best, self.best_point = found, point
        return found
