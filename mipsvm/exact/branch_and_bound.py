"""The solver `exact`: passes of a depth-first branch-and-bound, with local search in between."""

import threading
from functools import cache, partial

import numpy as np
from scipy import sparse

from mipsvm.bags import Bags
from mipsvm.errors import InputError
from mipsvm.exact.deepening import Schedule
from mipsvm.exact.team import Team
from mipsvm.heuristics import alternating
from mipsvm.heuristics.labelling import forced_labels, rules_of
from mipsvm.heuristics.local_search import Walk
from mipsvm.monitor import Monitor
from mipsvm.options import Options
from mipsvm.problem import Problem
from mipsvm.qp.active_set import State
from mipsvm.qp.answers import score_fit
from mipsvm.qp.dual import Fit, slack_groups
from mipsvm.qp.fitters import FINE, ActiveSetFitter, fitter_type
from mipsvm.qp.spaces import KernelSpace, LinearSpace, Space, feature_space
from mipsvm.result import SMALLEST_GAP, Answer

MOST_INSTANCES = 5000

# Local search gets about a fifth of the work, until it stalls.
_STEPS_PER_MOVE = 500
_MOVES_BEFORE_A_PASS = 50


def prepare(problem: Problem, options: Options) -> None:
    if problem.bags.n_instances > MOST_INSTANCES:
        raise InputError(
            f"exact takes at most {MOST_INSTANCES:,} instances, and there are {problem.bags.n_instances:,}. "
            "Use --solver local-search, or fewer bags (--bags)"
        )
    alternating.prepare(problem, options)
    _compile()


def solve(problem: Problem, options: Options, monitor: Monitor) -> Answer:
    return _Run(problem, options, monitor).finish()


@cache
def _compile() -> None:
    problem = Problem(Bags([[[-1.0], [0.0]], [[1.0], [-2.0]]], [-1, 1]))
    solve(problem, Options(threads=1), Monitor())


class _Run:
    """The incumbent and the bound of one solve, and the steps that close the gap between them."""

    def __init__(self, problem: Problem, options: Options, monitor: Monitor) -> None:
        self._problem, self._options, self._monitor = problem, options, monitor
        self._space, self._groups = feature_space(problem), slack_groups(problem)
        fitter = fitter_type(self._space)(self._space, self._groups, monitor)
        start, _ = alternating.alternate(problem, fitter, options, monitor)
        self._walk = Walk(problem, fitter, start, np.random.SeedSequence(options.seed))
        self._best, self._bound = score_fit(problem, self._space, start.fit), 0.0
        self._team: Team | None = None
        self._lock = threading.Lock()

    def finish(self) -> Answer:
        proof_done = self._search()
        return Answer(self._best, self._bound, None if proof_done else self._monitor.stopped, self._nodes)

    @property
    def _goal(self) -> float:
        """The bound that would prove the incumbent optimal, with a little to spare."""
        return self._best.objective * (1 - 0.99 * max(self._options.gap, SMALLEST_GAP))

    @property
    def _nodes(self) -> int:
        return self._team.nodes if self._team else 0

    def _search(self) -> bool:
        """True if the search ran to its end."""
        problem = self._problem
        if isinstance(self._space, KernelSpace):
            self._space.preload(lambda: not self._monitor.stopped)
        if self._monitor.stopped:
            return False
        root = ActiveSetFitter(
            self._space, self._groups, self._monitor, use_gram=_wants_gram(problem, self._space)
        )
        root.fit(forced_labels(problem), None, FINE)
        self._bound = max(0.0, root.bound())
        team = self._team = Team(root.svm, rules_of(problem), root.state, self._bound, self._options.workers)

        def on_leaf(state: State) -> bool:
            self._offer(root.read(state))
            return not self._monitor.stopped

        schedule, steps = Schedule(self._bound), 0
        while self._go_on() and self._bound < self._goal:
            # A better incumbent makes for a better plan, but other threads should not wait long for it.
            moves = steps // _STEPS_PER_MOVE
            self._improve(min(moves, _MOVES_BEFORE_A_PASS))
            plan, before = schedule.plan(self._goal), team.steps
            floor = team.search(
                plan, partial(self._improve, moves - _MOVES_BEFORE_A_PASS), on_leaf, self._go_on
            )
            steps = team.steps - before
            if floor is None:
                schedule.gave_up()
                continue
            self._bound = max(self._bound, floor)
            if plan.cutoff >= self._goal:
                return True
            # Rounding or a full stack can hold the floor below the cutoff. The incumbent may still improve.
            schedule.finished(max(plan.cutoff, floor), steps)
        return self._bound >= self._goal

    def _go_on(self) -> bool:
        with self._lock:
            self._monitor.report(self._best.objective, min(self._bound, self._best.objective), self._nodes)
        return not self._monitor.stopped

    def _improve(self, moves: int) -> None:
        walk = self._walk
        for _ in range(moves):
            if walk.stalled or not self._go_on():
                break
            before = walk.best
            walk.move()
            if walk.best is not before and walk.best.objective < self._best.objective:
                self._offer(walk.best.fit)

    def _offer(self, fit: Fit) -> None:
        scored = score_fit(self._problem, self._space, fit)
        with self._lock:
            if scored.objective < self._best.objective:
                self._best = scored
                if self._team:
                    self._team.lower_cutoff(self._goal)


def _wants_gram(problem: Problem, space: Space) -> bool:
    """Whether a linear problem is better served by inner products than by its features.

    They are faster when features are many, but square the spread of scales.
    """
    if not isinstance(space, LinearSpace) or space.width <= 32:
        return False
    if sparse.issparse(space.points) and space.width > space.count:
        return True
    return problem.kernel.magnitude(space.points) * problem.costs.sum() < 1e7
