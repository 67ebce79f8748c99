"""The cutoffs of successive passes over the tree.

Depth-first search needs little memory but proves nothing until it ends. So the tree is searched in
passes, each proving that nothing is better than its cutoff. The work grows about exponentially with
the cutoff, and each cutoff is chosen so that its pass takes a few times the work of the one before.
Work is counted in steps of the QP method, never in seconds, so that a run repeats exactly.
"""

import math
from typing import NamedTuple

_GROWTH = 3.0
# While passes are quick, bounds in between are of no use to anyone.
_EARLY_GROWTH, _EARLY_STEPS = 20.0, 15_000
_FIRST_SHARE, _LEAST_BUDGET = 0.3, 2000
# Go for the proof once it is expected within this many growths: one pass is cheaper than two.
_LEAP = 2.0
# A pass is given up at this many times its expected work.
_PATIENCE = 8.0


class Pass(NamedTuple):
    cutoff: float
    steps: int


class Schedule:
    """Plans each pass from how the earlier ones went."""

    def __init__(self, root_bound: float) -> None:
        self._done = [Pass(root_bound, 1)]
        self._failures = 0

    def plan(self, goal: float) -> Pass:
        """The next cutoff, at most `goal`, and the steps after which to give its pass up."""
        last = self._done[-1]
        growth = _EARLY_GROWTH if last.steps < _EARLY_STEPS else _GROWTH
        rise, expected = self._rise(goal, growth) / 2.5**self._failures, growth * last.steps
        if last.cutoff + _LEAP * rise >= goal:
            rise, expected = math.inf, growth**_LEAP * last.steps
        # The budget grows with each failure, since a tree can be large for any rise at all.
        budget = max(_LEAST_BUDGET, _PATIENCE * expected) * 1.5**self._failures
        return Pass(min(goal, last.cutoff + rise), int(min(budget, 2**62)))

    def finished(self, reached: float, steps: int) -> None:
        self._done.append(Pass(reached, max(steps, 1)))
        self._failures = 0

    def gave_up(self) -> None:
        self._failures += 1

    def _rise(self, goal: float, growth: float) -> float:
        last = self._done[-1]
        if len(self._done) == 1:
            return _FIRST_SHARE * (goal - last.cutoff)
        earlier = next((done for done in reversed(self._done) if 2 * done.steps <= last.steps), self._done[0])
        rise = last.cutoff - earlier.cutoff
        # The growth of small trees is erratic, so a rise at most doubles.
        return max(
            1e-4 * goal, rise * min(2.0, math.log(growth) / math.log(max(last.steps / earlier.steps, 1.1)))
        )
