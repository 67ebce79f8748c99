"""Annealing over the local optima of the alternating heuristic, one walk per thread.

Alternating gets stuck because each label pulls the hyperplane its own way, and so confirms itself.
A move breaks that hold for a few labels, alternates from there to the next local optimum, and is
accepted by Metropolis' rule.
"""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from mipsvm.heuristics import alternating
from mipsvm.heuristics.alternating import Candidate, assess
from mipsvm.heuristics.labelling import forced_labels, relabel, rules_of
from mipsvm.monitor import Monitor
from mipsvm.options import Options
from mipsvm.problem import Problem
from mipsvm.qp.answers import score_fit
from mipsvm.qp.dual import Fit, slack_groups
from mipsvm.qp.fitters import FINE, ROUGH, Fitter, fitter_type
from mipsvm.qp.spaces import feature_space
from mipsvm.result import Answer

prepare = alternating.prepare

_DESCENT_ROUNDS = 30
_IMPROVEMENT = 1e-5  # relative; a smaller gain is the noise of a rough fit


def solve(problem: Problem, options: Options, monitor: Monitor) -> Answer:
    space, groups = feature_space(problem), slack_groups(problem)
    method = fitter_type(space)
    start, rounds = alternating.alternate(problem, method(space, groups, monitor), options, monitor)
    reported = [min(rounds)]

    def search(seed: np.random.SeedSequence) -> tuple[Candidate, str | None]:
        walk = Walk(problem, method(space.share(options.workers), groups, monitor), start, seed)
        while not (stopped := monitor.stopped) and not walk.stalled:
            walk.move()
            reported[0] = min(reported[0], walk.best.objective)
            monitor.report(reported[0])
        return walk.best, stopped

    ends = [(start, monitor.stopped)]
    if not monitor.stopped and not forced_labels(problem).all():
        with threadpool_limits(1), ThreadPoolExecutor(options.workers) as pool:
            ends += pool.map(search, np.random.SeedSequence(options.seed).spawn(options.workers))
    best = min((end for end, _ in ends), key=lambda end: end.objective)
    return Answer(score_fit(problem, space, best.fit), stopped=next((why for _, why in ends if why), None))


class Walk:
    """One annealing chain. `best` is never worse than the start."""

    def __init__(
        self, problem: Problem, fitter: Fitter, start: Candidate, seed: np.random.SeedSequence
    ) -> None:
        self.best = start
        self._fitter, self._rules = fitter, rules_of(problem)
        self._rng = np.random.default_rng(seed)
        self._bag = problem.bags.bag_index
        self._own = problem.bags.labels[self._bag]
        self._free = np.flatnonzero(forced_labels(problem) == 0)
        self._bags = len(problem.bags)
        self._current = start.fit
        self._moves = self._last_gain = 0
        self._patience = 300 + 10 * len(self._free)

    @property
    def stalled(self) -> bool:
        return self._moves - self._last_gain >= self._patience

    def move(self) -> None:
        self._moves += 1
        kind = self._rng.choice(4, p=(0.25,) * 4)
        kick = (self._flip, self._release_support, self._release_region, self._tilt)[kind]
        fit = self._descend(*kick())
        if fit is None:
            return
        phase = (self._moves % (self._patience // 2)) / (self._patience // 2)
        temperature = 0.1 * (1 - phase) * self.best.objective / self._bags
        if fit.value <= self._current.value + temperature * self._rng.exponential():
            self._current = fit
        if fit.value < self.best.objective * (1 - _IMPROVEMENT):
            found = assess(self._rules, self._fitter.fit(fit.labels, fit, FINE))
            if found.objective < self.best.objective * (1 - _IMPROVEMENT):
                self.best, self._last_gain = found, self._moves

    def _descend(self, scores: np.ndarray, fit: Fit) -> Fit | None:
        """Alternate from these scores. None if that leads back to where the walk stands."""
        for _ in range(_DESCENT_ROUNDS):
            labels, _ = relabel(self._rules, scores)
            if np.array_equal(labels, self._current.labels):
                return None
            if np.array_equal(labels, fit.labels):
                break
            fit = self._fitter.fit(labels, fit, ROUGH)
            scores = fit.scores
        return fit

    def _support(self) -> np.ndarray:
        support = self._free[self._current.beta[self._free] != 0]
        return support if len(support) else self._free

    def _count(self, most: int) -> int:
        """From 1 to `most`, each order of magnitude as likely as any other."""
        return int(math.exp(self._rng.random() * math.log(most + 1)))

    def _flip(self) -> tuple[np.ndarray, Fit]:
        """Turn a few support vectors against their label. A bag at its quota swaps a witness."""
        support, scores = self._support(), self._current.scores.copy()
        chosen = self._rng.choice(support, self._count(min(3, len(support))))
        scores[chosen] = -1e9 * self._current.labels[chosen]
        return scores, self._current

    def _release_support(self) -> tuple[np.ndarray, Fit]:
        support = self._support()
        return self._refit_without(self._rng.permutation(support)[: self._count(len(support))])

    def _release_region(self) -> tuple[np.ndarray, Fit]:
        closeness = self._fitter.space.closeness(self._rng.choice(self._support()))[self._free]
        count = self._count(len(self._free) // 2 + 1)
        return self._refit_without(self._free[np.argpartition(-closeness, count - 1)[:count]])

    def _tilt(self) -> tuple[np.ndarray, Fit]:
        """Raise or lower the scores around one instance."""
        closeness = self._fitter.space.closeness(self._rng.choice(self._free))
        bump = (closeness - closeness.mean()) / (closeness.std() + 1e-300)
        return self._current.scores + self._rng.normal(0, 0.5) * bump + self._rng.normal(
            0, 0.3
        ), self._current

    def _refit_without(self, instances: np.ndarray) -> tuple[np.ndarray, Fit]:
        labels = self._current.labels.copy()
        labels[instances] = 0
        fit = self._fitter.fit(labels, self._current, ROUGH)
        return fit.scores, fit
