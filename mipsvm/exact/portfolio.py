"""Which searches a problem gets, from when, and whose turn it is.

Each search alone would end in a proof, and their bounds combine by the maximum. Work is counted in
microseconds of one core, but estimated from steps and sizes, never measured, so that a run repeats.
"""

from collections.abc import Callable
from functools import partial

from mipsvm.exact.frontier import RELAXATION_BYTES, Frontier
from mipsvm.exact.passes import Passes
from mipsvm.exact.sdp.cost import cost_of
from mipsvm.exact.tree import Tree

Method = Passes | Frontier

METHODS: dict[str, Callable[..., Method]] = {
    "labels": Passes,
    "boxes": partial(Passes, by_boxes=True),
    "semidefinite": Frontier,
}

# Each feature multiplies the number of boxes, and so the work that labels get before boxes join.
_BOXES_FROM, _BOXES_PER_FEATURE, _MOST_BOX_FEATURES = 80.0, 8.0, 7
_SDP_FROM = 2e6
# The time limit must allow for a first useful bound, and dwarf a setup, which cannot be stopped.
_SDP_ITERATIONS, _SDP_SETUPS = 150, 20
_NEAR_GAP, _WAIT_IF_NEAR = 0.2, 5
_LEAST_SHARE = 0.05  # of the work of the search that leads


def entries(tree: Tree, time_limit: float) -> dict[str, float]:
    """The searches that suit this problem, each with the work after which it joins."""
    chosen = {"labels": 0.0}
    width = tree.svm.points.shape[1]
    if 0 < width <= _MOST_BOX_FEATURES:
        chosen["boxes"] = _BOXES_FROM * _BOXES_PER_FEATURE**width
    cost = cost_of(tree.rules, tree.root_node)
    needed = max(_SDP_ITERATIONS * cost.iteration, _SDP_SETUPS * cost.setup)
    if cost.memory <= RELAXATION_BYTES and needed <= 1e6 * time_limit:
        chosen["semidefinite"] = _SDP_FROM
    return chosen


def due(waiting: dict[str, float], methods: list[Method], goal: float) -> list[str]:
    """The searches that join now. They wait longer if those at work may soon have a proof."""
    work = sum(method.work for method in methods)
    near = any(method.aim >= (1 - _NEAR_GAP) * goal for method in methods)
    return [name for name, entry in waiting.items() if entry * (_WAIT_IF_NEAR if near else 1) <= work]


def next_turn(methods: list[Method], goal: float) -> Method:
    """The search that will be furthest behind its share of the work, even after this turn.

    Shares fall with the cube of the gap that a search is about to have. One whose first bound is still on
    its way gets a full share.
    """
    least = min(goal - method.aim for method in methods)

    def lead(method: Method) -> float:
        share = 1.0 if method.warming_up or least <= 0 else (least / (goal - method.aim)) ** 3
        return (method.work + method.next_work) / max(share, _LEAST_SHARE)

    return min(methods, key=lead)
