"""The cutoffs of successive passes over the tree.

Depth-first search needs little memory but proves nothing until it ends. So the tree is searched in
passes, each proving that nothing is better than its cutoff. The work grows about exponentially with
the cutoff, and each cutoff is chosen so that its pass takes a few times the work of the one before.
"""

import math

_GROWTH = 3.0
# While passes are quick, bounds in between are of no use to anyone.
_EARLY_GROWTH, _EARLY_STEPS = 10.0, 30_000
_FIRST_SHARE = 0.3
# Go for the proof once it is expected within this many growths: one pass is cheaper than two.
_LEAP = 2.0


def next_cutoff(passes: list[tuple[float, int]], root_bound: float, goal: float) -> float:
    """The next cutoff, at most `goal`, given what the passes so far reached and how many steps they took."""
    last, steps = passes[-1] if passes else (root_bound, 0)
    if len(passes) < 2:
        return min(goal, last + _FIRST_SHARE * (goal - last))
    growth = _EARLY_GROWTH if steps < _EARLY_STEPS else _GROWTH
    earlier, fewer = next((done for done in reversed(passes[:-1]) if 2 * done[1] <= steps), passes[-2])
    rise = last - earlier
    # The growth of small trees is erratic, so a rise at most doubles the last one, or is modest.
    rise = min(rise * math.log(growth) / math.log(max(steps / fewer, 1.1)), max(2 * rise, 0.1 * goal))
    rise = max(rise, 1e-3 * goal)
    return goal if last + _LEAP * rise >= goal else last + rise
