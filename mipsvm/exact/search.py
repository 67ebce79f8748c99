"""The compiled depth-first search of one thread. It allocates nothing."""

from typing import NamedTuple

import numpy as np

from mipsvm.exact.branching import Split, choose_split, enter_child
from mipsvm.exact.nodes import Node, Stack, load, remove, save
from mipsvm.heuristics.labelling import Rules
from mipsvm.qp.active_set import UNFINISHED, Svm, optimize
from mipsvm.qp.compiling import lean, step

EXHAUSTED, LEAF, CALLED, STOPPED = range(4)

# One record that all threads read while they search.
SIGNALS = np.dtype([("cutoff", "f8"), ("stop", "i8"), ("hungry", "i8")], align=True)
# One record per thread. `floor` is the least bound of any node that it closed.
TALLY = np.dtype(
    [("height", "i8"), ("floor", "f8"), ("nodes", "i8"), ("steps", "i8"), ("last_step", "i8")], align=True
)


class Search(NamedTuple):
    svm: Svm
    rules: Rules
    node: Node
    stack: Stack
    split: Split
    signals: np.ndarray
    tally: np.ndarray
    step_limit: int
    steps_per_slice: int


@lean
def run(search: Search) -> int:
    """Work through the stack. Returns early at a leaf, which stays in `search.node`, or on a signal."""
    stack, signals, tally = search.stack, search.signals[0], search.tally[0]
    while tally.height > 0:
        if signals.stop or tally.steps > tally.last_step:
            return STOPPED
        tally.height -= 1
        top = tally.height
        if stack.bounds[top] >= signals.cutoff:
            _close(search, stack.bounds[top])
            continue
        load(stack, top, search.node)
        tally.nodes += 1
        bag, length = choose_split(search.rules, search.node, search.split)
        if length == 0:
            # Even a leaf counts for no more than its dual value.
            _close(search, stack.bounds[top])
            return LEAF
        tally.height += _branch(search, top, bag, length)
        if signals.hungry and tally.height > 1:
            return CALLED
    return EXHAUSTED


@step
def _branch(search: Search, top: int, bag: int, length: int) -> int:
    """Replace the node in slot `top` by its open children, and return how many there are."""
    stack, node = search.stack, search.node
    bound, cutoff, count = stack.bounds[top], search.signals[0].cutoff, 0
    # Child 0 is the likeliest to hold a good solution. It goes on top, to be searched first.
    for child in range(length, -1, -1):
        if child < length:
            load(stack, top, node)
        enter_child(search.svm, search.rules, node, bag, search.split.instances[:length], child)
        value = max(bound, _solve(search, cutoff))
        if value < cutoff and save(stack, top + 1 + count, node, value):
            count += 1
        else:
            _close(search, value)
    remove(stack, top, count)
    return count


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
