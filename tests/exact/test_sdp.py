import itertools

import numpy as np
import pytest

from mipsvm import Problem, solve
from mipsvm.exact import frontier
from mipsvm.exact.deepening import Pass
from mipsvm.exact.sdp import relaxation
from mipsvm.exact.sdp.certificate import Geometry, certify, least_value, repair
from mipsvm.exact.sdp.policy import Policies
from mipsvm.exact.sdp.relaxation import Relaxation
from mipsvm.exact.team import Team
from mipsvm.study import generate
from tests.exact.support import assert_equals_enumeration, labellings, random_node, tree_of
from tests.support import random_problem, reference_cases


class Case:
    """A random node of a random problem, with the atoms of all its labellings."""

    def __init__(self, seed, depth=None):
        self.rng = np.random.default_rng(seed)
        problems = (random_problem(seed + 1000 * k, bags=4, largest=4) for k in itertools.count())
        self.problem = next(problem for problem in problems if problem.log10_labellings > 0.7)
        self.tree = tree_of(self.problem)
        self.task, self.node = random_node(self.tree, self.rng, seed // 4 % 4 if depth is None else depth)
        self.policies = Policies(self.tree.rules, self.node)
        self.atoms = self.policies.atoms
        self.choices = labellings(self.problem, self.node, self.atoms.instances)
        self.zetas = np.c_[np.ones(len(self.choices)), self.choices] @ self.atoms.affine.T

    def junk(self, scale):
        return scale * self.rng.normal(size=self.policies.gains.shape)

    def bound(self, optimum, slices=6):
        relaxed = Relaxation(self.tree.svm, self.tree.rules, self.node, optimum / 4)
        for _ in range(slices):
            relaxed.advance(optimum, lambda: True)
        return relaxed.bound


@pytest.mark.parametrize("seed", range(48))
def test_the_atoms_of_every_labelling_are_as_described(seed):
    case = Case(seed)
    atoms, zetas = case.atoms, case.zetas
    coordinates = zetas @ atoms.basis
    assert coordinates @ atoms.basis.T == pytest.approx(zetas, abs=1e-12)
    assert np.ptp(coordinates[:, 0]) < 1e-12
    assert zetas.min() > -1e-12
    assert (zetas <= atoms.ceilings + 1e-12).all()
    assert not (zetas.T @ zetas)[atoms.conflicts].any()
    assert (zetas[:, atoms.binary] ** 2).sum(axis=1) == pytest.approx(atoms.sphere)
    assert (zetas**2).sum(axis=1).max() <= atoms.sphere + atoms.surplus + 1e-12
    functions = case.junk(1)
    assert atoms.largest(functions) == pytest.approx((zetas @ functions).max(axis=0))


@pytest.mark.parametrize("seed", range(96))
def test_any_policy_is_repaired_into_a_feasible_one(seed):
    case = Case(seed)
    policies, free = case.policies, len(case.atoms.instances)
    alphas = case.zetas @ repair(policies, case.junk(10.0 ** (seed % 5 - 3)))
    assert alphas.any()
    assert (alphas[:, :free] * (2 * case.choices - 1)).min() >= 0
    assert alphas[:, free:].min(initial=0) >= 0
    if case.problem.slack_per_bag:
        by_bag = policies.bags[:, None] == np.arange(len(case.problem.bags))
        weights = alphas * policies.signs * case.problem.bags.labels[policies.bags]
        assert (weights[:, :free] @ by_bag[:free]).min() >= 0
        assert (weights @ by_bag <= case.problem.costs).all()
    else:
        assert (abs(alphas) <= case.problem.costs[policies.bags]).all()
        assert not (case.problem.ignores_rest and alphas[:, :free][case.choices == 0].any())


@pytest.mark.parametrize("seed", range(48))
def test_no_labelling_lies_below_the_least_value_of_a_form(seed):
    case = Case(seed)
    coordinates = case.zetas @ case.atoms.basis
    form = case.rng.normal(size=(coordinates.shape[1],) * 2)
    form += form.T
    assert least_value(case.atoms, form) <= ((coordinates @ form) * coordinates).sum(axis=1).min()
    # The distance from one labelling, less 1: the bound must find it.
    away = np.eye(len(form)) - np.outer(coordinates[0], np.eye(len(form))[0]) / coordinates[0, 0]
    form = away.T @ away
    form[0, 0] -= 1 / coordinates[0, 0] ** 2
    assert -1 - 1e-6 < least_value(case.atoms, form) <= -1


@pytest.mark.parametrize("seed", range(120))
def test_the_root_bound_never_passes_enumeration(seed):
    case = Case(seed, depth=0)
    optimum = solve(case.problem, "enumerate").objective
    assert case.bound(optimum) <= optimum


@pytest.mark.parametrize("seed", range(200, 320))
def test_a_nodes_bound_never_passes_its_best_leaf(seed):
    case = Case(seed, depth=1 + seed // 4 % 3)
    team = Team(case.tree, 1, 2**24)
    team.begin(case.task, Pass(np.inf, 0))
    optimum = team.resume(10**9, lambda: True)
    assert case.bound(optimum) <= optimum * (1 + 1e-7)


@pytest.mark.parametrize("seed", range(48))
def test_a_spoilt_iterate_still_certifies_a_valid_bound(seed):
    case = Case(seed, depth=0)
    svm, optimum = case.tree.svm, solve(case.problem, "enumerate").objective
    relaxed = Relaxation(svm, case.tree.rules, case.node, optimum / 4)
    for _ in range(4):
        relaxed.advance(optimum, lambda: True)
    policy, weights = relaxed._splitting.policy, relaxed._splitting.weights
    geometry = Geometry.of(svm, case.policies.instances)
    # Each would raise the value, were it not caught: passing caps, one class alone, negative weights.
    for spoilt in 2 * policy, policy * (case.policies.signs > 0), policy + case.junk(0.05 * optimum):
        for shift in 0, -optimum:
            assert certify(case.policies, geometry, optimum, spoilt, weights + shift) <= optimum


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_the_root_bound_reaches_three_quarters_of_the_optimum(number):
    problem = Problem(generate(10, 4, dimension=5, separation=2, seed=number), number, kernel="rbf")
    optimum, tree = solve(problem).objective, tree_of(problem)
    relaxed = Relaxation(tree.svm, tree.rules, tree.root_node, optimum / 10)
    for _ in range(10):
        relaxed.advance(optimum, lambda: True)
    assert 0.75 * optimum < relaxed.bound <= optimum


@pytest.mark.usefixtures("no_heuristics")
@pytest.mark.parametrize("seed", range(48))
def test_the_search_on_semidefinite_bounds_alone_finds_the_optimum(seed, searches, monkeypatch):
    searches("semidefinite")
    monkeypatch.setattr(frontier, "_TREE_ITERATIONS", 0)
    monkeypatch.setattr(frontier, "_ROOT_SHARE", 0.3)
    monkeypatch.setattr(frontier, "_NODE_SHARE", 0.3)
    monkeypatch.setattr(frontier, "_START_BYTES", 2**30 * (seed % 5 > 0))
    assert_equals_enumeration(random_problem(seed, bags=4, largest=4), threads=1 + seed % 3)


def test_an_iteration_that_overflows_costs_time_and_not_the_proof(searches, monkeypatch):
    searches("semidefinite")
    monkeypatch.setattr(frontier, "_TREE_ITERATIONS", 0)
    monkeypatch.setattr(relaxation.Splitting, "step", lambda self: np.float32(1e30) ** 2)
    assert_equals_enumeration(Problem(generate(6, 3, separation=1, seed=0), 3), threads=1)


def test_fifty_bags_of_musk_get_a_bound_within_a_percent(shared):
    problem, best = next(
        (problem, float(row["best_known"]))
        for row, problem in reference_cases(shared, "reach")
        if "50-bags" in row["file"]
    )
    result = solve(problem, gap=0.01, time_limit=600, threads=1)
    assert result.status == "optimal"
    assert 0.98 * best < result.lower_bound <= best
