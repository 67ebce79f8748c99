"""The compiled depth-first search of one thread. It allocates nothing."""

from typing import NamedTuple

import numpy as np

from mipsvm.exact.branching import Splits, enter_child, find_splits, spell_out
from mipsvm.exact.nodes import Node, Stack, load, move_down, save
from mipsvm.heuristics.labelling import Rules
from mipsvm.qp.active_set import UNFINISHED, Svm, optimize
from mipsvm.qp.compiling import lean, step

EXHAUSTED, LEAF, CALLED = range(3)

# One record that all threads read while they search.
SIGNALS = np.dtype([("cutoff", "f8"), ("stop", "i8"), ("hungry", "i8")], align=True)
# One record per thread. `floor` is the least bound of any node that it closed.
TALLY = np.dtype([("height", "i8"), ("floor", "f8"), ("nodes", "i8"), ("steps", "i8")], align=True)


class Search(NamedTuple):
    svm: Svm
    rules: Rules
    node: Node
    stack: Stack
    splits: Splits
    signals: np.ndarray
    tally: np.ndarray
    step_limit: int
    steps_per_slice: int
    tune: np.ndarray


@lean
def run(search: Search) -> int:
    """Work through the stack. Returns early at a leaf, which stays in `search.node`, or if called."""
    stack, signals, tally = search.stack, search.signals[0], search.tally[0]
    while tally.height > 0 and not signals.stop:
        top = tally.height - 1
        bound = stack.bounds[top]
        tally.height = top
        if bound >= signals.cutoff:
            _close(search, bound)
            continue
        load(stack, top, search.node)
        tally.nodes += 1
        found = find_splits(search.rules, search.node, search.splits)
        if found == 0:
            # Even a leaf counts for no more than its dual value.
            _close(search, bound)
            return LEAF
        tally.height += _branch(search, top, found)
        if signals.hungry and tally.height > 1:
            return CALLED
    return CALLED if signals.stop else EXHAUSTED


@step
def _branch(search: Search, top: int, found: int) -> int:
    """Replace the node in slot `top` by the open children of its best split. Returns how many.

    This is strong branching: children are solved, and the split that promises the smallest tree wins.
    """
    stack, node = search.stack, search.node
    bound, cutoff = stack.bounds[top], search.signals[0].cutoff
    # The children of the best split so far lie just above the node.
    best_size, best_count, best_floor = np.inf, 0, bound
    for rank in range(found):
        if rank > 0:
            load(stack, top, node)
        length = spell_out(search.rules, node, search.splits, rank)
        first = top + 1 + best_count
        size, count, floor = 0.0, 0, np.inf
        # The last child is the cheapest, and the likeliest to show that the split is poor.
        for child in range(length, -1, -1):
            if child < length:
                load(stack, top, node)
            enter_child(search.rules, node, search.splits.bags[rank], search.splits.chosen[:length], child)
            value = max(bound, _solve(search, cutoff))
            if value >= cutoff:
                floor = min(floor, value)
                continue
            size += ((cutoff - value) / (cutoff - bound)) ** search.tune[0] + search.tune[1]
            if size >= best_size:
                break
            if save(stack, first + count, node, value):
                count += 1
            else:
                floor = min(floor, value)
        if size < best_size:
            move_down(stack, first, count, top + 1)
            best_size, best_count, best_floor = size, count, floor
            if count <= search.tune[2] or size < search.tune[3]:
                break
    _close(search, best_floor)
    move_down(stack, top + 1, best_count, top)
    return best_count


@step
def _solve(search: Search, cutoff: float) -> float:
    """A bound on the node at hand. It is valid however the QP method ends."""
    left = search.step_limit
    while True:
        outcome, bound, steps = optimize(search.svm, search.node.state, cutoff, search.steps_per_slice)
        search.tally[0].steps += steps + 1
        left -= steps
        if outcome != UNFINISHED or left <= 0 or search.signals[0].stop:
            return bound


@step
def _close(search: Search, bound: float) -> None:
    search.tally[0].floor = min(search.tally[0].floor, bound)
