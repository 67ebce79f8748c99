"""The best solution so far, which every search may improve, from any thread."""

import threading
from collections.abc import Callable

import numpy as np

from mipsvm.heuristics import alternating
from mipsvm.heuristics.local_search import Walk
from mipsvm.monitor import Monitor
from mipsvm.options import Options
from mipsvm.problem import Problem
from mipsvm.qp.answers import score_fit
from mipsvm.qp.dual import Fit, slack_groups
from mipsvm.qp.fitters import fitter_type
from mipsvm.qp.spaces import Space
from mipsvm.result import SMALLEST_GAP


class Incumbent:
    """It starts as the answer of `alternating`. `listeners` hear of each new goal."""

    def __init__(self, problem: Problem, space: Space, options: Options, monitor: Monitor) -> None:
        self._problem, self._space, self._gap = problem, space, max(options.gap, SMALLEST_GAP)
        fitter = fitter_type(space)(space, slack_groups(problem), monitor)
        start, _ = alternating.alternate(problem, fitter, options, monitor)
        self._walk = Walk(problem, fitter, start, np.random.SeedSequence(options.seed))
        self.best = score_fit(problem, space, start.fit)
        self.listeners: list[Callable[[float], None]] = []
        self._lock = threading.Lock()

    @property
    def goal(self) -> float:
        """The bound that would prove the incumbent optimal, with a little to spare."""
        return self.best.objective * (1 - 0.99 * self._gap)

    def offer(self, fit: Fit) -> None:
        scored = score_fit(self._problem, self._space, fit)
        with self._lock:
            if scored.objective < self.best.objective:
                self.best = scored
                for listener in self.listeners:
                    listener(self.goal)

    def improve(self, moves: int, go_on: Callable[[], bool]) -> None:
        """Make up to this many moves of local search. One thread at a time."""
        for _ in range(moves):
            if self._walk.stalled or not go_on():
                break
            self.move()

    def move(self, scores: np.ndarray | None = None) -> None:
        """Make one move: at random, or down from the best labels for these scores."""
        walk, before = self._walk, self._walk.best
        walk.move(scores)
        if walk.best is not before and walk.best.objective < self.best.objective:
            self.offer(walk.best.fit)
