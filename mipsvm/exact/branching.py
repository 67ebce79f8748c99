"""Where a node could be split, and which splits look best before any child is solved.

A split is a list of free instances i₀ … iₘ₋₁ of one bag. In child k < m, iₖ is the first of them to
carry the bag's label; in child m none does. So the children cover the node without overlap. A list
of one instance is the usual two-way branch. A list of all that a bag can spare, worst first, makes
every child pay for the bag's quota.
"""

from typing import NamedTuple

import numpy as np

from mipsvm.exact.nodes import Node, decide, members_of
from mipsvm.heuristics.labelling import Rules, sort_by_keys
from mipsvm.qp.compiling import step

LONGEST_SPLIT = 15
WHOLE_BAG = -1

_NO_COST = 1e-10


class Splits(NamedTuple):
    """The most promising splits of the node at hand, best first, and room to work."""

    promise: np.ndarray
    bags: np.ndarray
    instances: np.ndarray  # one instance, or WHOLE_BAG
    chosen: np.ndarray  # (largest bag,) the list of the split that is being tried
    keys: np.ndarray  # (largest bag,)
    gains: np.ndarray  # (instances + bags,) see `learn`


def empty_splits(rules: Rules, count: int) -> Splits:
    largest = np.diff(rules.starts).max()
    bags, instances, chosen = (np.zeros(length, dtype=np.int64) for length in (count, count, largest))
    return Splits(np.zeros(count), bags, instances, chosen, np.zeros(largest), np.ones(len(rules.members) + len(rules.labels)))


@step
def find_splits(rules: Rules, node: Node, splits: Splits) -> int:
    """Rank the splits by what the cheapest child would cost at the node's scores. Returns how many.

    There are none if the node's fixings can be completed at no further cost.
    """
    scores, found = node.state.scores, 0
    for bag in range(len(rules.labels)):
        if node.spare[bag] == 0:
            continue
        label, members = rules.labels[bag], members_of(rules, bag)
        if node.missing[bag] > 0:
            # With slack per bag, an instance costs only what it adds to the slack already paid.
            margin = 1.0
            if rules.slack_per_bag:
                for i in members:
                    if node.state.labels[i] != 0:
                        margin = min(margin, label * scores[i])
            clear = 0
            for i in members:
                clear += node.free[i] & (label * scores[i] >= (margin if rules.ignores_rest else 0.0))
            if clear < node.missing[bag]:
                _order_worst_first(rules, node, splits, bag)
                cost = margin - splits.keys[node.spare[bag]]
                found = _offer(splits, found, cost * rules.costs[bag], bag, WHOLE_BAG, cost)
        if not rules.ignores_rest:
            for i in members:
                cost = node.free[i] * (1 - abs(scores[i]))
                found = _offer(splits, found, cost * rules.costs[bag], bag, i, cost)
    return found


@step
def spell_out(rules: Rules, node: Node, splits: Splits, rank: int) -> int:
    """Write a split's list to `splits.chosen`, and return its length."""
    bag = splits.bags[rank]
    if splits.instances[rank] != WHOLE_BAG:
        splits.chosen[0] = splits.instances[rank]
        return 1
    _order_worst_first(rules, node, splits, bag)
    spare = node.spare[bag]
    if spare > LONGEST_SPLIT:
        # Too many children: try the best instances, so that the remainder at least gets dearer.
        for k in range(LONGEST_SPLIT):
            splits.chosen[k] = splits.chosen[spare - LONGEST_SPLIT + 1 + k]
    return min(spare, LONGEST_SPLIT)


@step
def enter_child(rules: Rules, node: Node, bag: int, chosen: np.ndarray, child: int) -> None:
    for k in range(min(child + 1, len(chosen))):
        decide(rules, node, bag, chosen[k], k == child)


@step
def _order_worst_first(rules: Rules, node: Node, splits: Splits, bag: int) -> None:
    count = 0
    for i in members_of(rules, bag):
        if node.free[i]:
            splits.chosen[count], splits.keys[count] = i, rules.labels[bag] * node.state.scores[i]
            count += 1
    sort_by_keys(splits.chosen[:count], splits.keys)


@step
def _offer(splits: Splits, found: int, promise: float, bag: int, instance: int, cost: float) -> int:
    most = len(splits.promise)
    if cost <= _NO_COST or (found == most and promise <= splits.promise[most - 1]):
        return found
    at = min(found, most - 1)
    while at > 0 and splits.promise[at - 1] < promise:
        splits.promise[at], splits.bags[at] = splits.promise[at - 1], splits.bags[at - 1]
        splits.instances[at] = splits.instances[at - 1]
        at -= 1
    splits.promise[at], splits.bags[at], splits.instances[at] = promise, bag, instance
    return min(found + 1, most)
