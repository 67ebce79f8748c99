"""Nodes of small problems, and all the labellings below them."""

import itertools

import numpy as np
import pytest

from mipsvm import solve
from mipsvm.exact.team import Team
from mipsvm.exact.tree import Tree
from mipsvm.monitor import Monitor
from mipsvm.qp.spaces import feature_space


def assert_equals_enumeration(problem, **options):
    truth, result = solve(problem, "enumerate"), solve(problem, **options)
    assert (truth.status, result.status) == ("optimal", "optimal")
    assert result.objective == pytest.approx(truth.objective, rel=1e-6)
    assert max(point.bound for point in result.trace) <= truth.objective * (1 + 1e-9)


def tree_of(problem):
    return Tree(problem, feature_space(problem), Monitor(), lambda fit: None)


def random_node(tree, rng, depth):
    """A node with free instances, at most this many random decisions below the root."""
    team, decisions = Team(tree, 1, 2**24), []
    for _ in range(depth):
        free = np.flatnonzero(team.descend(decisions, np.inf)[1].free)
        decisions.append((rng.choice(free), rng.random() < 0.5))
        if not team.descend(decisions, np.inf)[1].free.any():
            decisions.pop()
    return team.descend(decisions, np.inf)


def labellings(problem, node, instances):
    """Each choice z among these free instances that meets what the quotas still miss."""
    choices = np.array(list(itertools.product([0.0, 1.0], repeat=len(instances))))
    counts = choices @ (problem.bags.bag_index[instances, None] == np.arange(len(problem.bags)))
    meets = counts == node.missing if problem.ignores_rest else counts >= node.missing
    return choices[meets.all(axis=1)]
