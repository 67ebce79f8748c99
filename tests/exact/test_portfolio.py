import math
import random
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from mipsvm import Problem, solve
from mipsvm.exact import team
from mipsvm.exact.frontier import Frontier
from mipsvm.exact.passes import Passes
from mipsvm.exact.portfolio import due, entries, next_turn
from mipsvm.study import generate
from tests.exact.support import assert_equals_enumeration, tree_of
from tests.support import random_problem


@pytest.mark.parametrize(
    ("bags", "dimension", "kernel", "time_limit", "expected"),
    [
        (20, 3, "linear", 60, {"labels", "boxes", "semidefinite"}),
        (20, 12, "linear", 60, {"labels", "semidefinite"}),
        (20, 3, "rbf", 60, {"labels", "semidefinite"}),
        (200, 3, "rbf", 10, {"labels"}),
        (200, 3, "rbf", 600, {"labels", "semidefinite"}),
        (1000, 3, "linear", math.inf, {"labels", "boxes"}),
    ],
)
def test_the_searches_follow_from_shape_and_time(bags, dimension, kernel, time_limit, expected):
    problem = Problem(generate(bags, 5, dimension=dimension), 3, kernel=kernel)
    assert set(entries(tree_of(problem), time_limit)) == expected


@pytest.mark.parametrize(("aim", "warming_up", "share"), [(8, False, 1 / 8), (0, False, 0.05), (0, True, 1)])
def test_a_search_that_lags_gets_less_work_but_is_never_starved(aim, warming_up, share):
    leader = SimpleNamespace(aim=9, work=0, next_work=1, warming_up=False)
    other = SimpleNamespace(aim=aim, work=0, next_work=1, warming_up=warming_up)
    for _ in range(2000):
        next_turn([leader, other], 10).work += 1
    assert other.work / leader.work == pytest.approx(share, rel=0.02)


@pytest.mark.parametrize(
    ("aim", "work", "joins"), [(5, 0.9, False), (5, 1, True), (9, 1, False), (9, 5, True)]
)
def test_a_search_joins_later_if_a_proof_is_near(aim, work, joins):
    assert due({"boxes": 1}, [SimpleNamespace(aim=aim, work=work)], 10) == ["boxes"] * joins


@pytest.mark.usefixtures("no_heuristics")
@pytest.mark.parametrize("seed", range(24))
def test_a_pass_loses_no_node_when_its_threads_change(seed, searches, monkeypatch):
    rng, take_turn = random.Random(seed), Passes._take_turn

    def short_turn(self, work, errand, threads):
        take_turn(self, 20 * self._tree.step_work, errand, rng.choice([1, 2, 3]))

    monkeypatch.setattr(team, "_QUICK_PASS", 0)
    monkeypatch.setattr(Passes, "_take_turn", short_turn)
    searches("labels")
    assert_equals_enumeration(random_problem(seed, C=1.0), threads=3)


@pytest.mark.usefixtures("no_heuristics")
@pytest.mark.parametrize("seed", range(24))
def test_all_searches_together_find_the_optimum(seed, searches):
    searches("labels", "boxes", "semidefinite")
    assert_equals_enumeration(random_problem(seed, kernel="linear", C=1.0), threads=1 + seed % 2)


@pytest.mark.usefixtures("no_heuristics")
@pytest.mark.parametrize("failing", ["__init__", "advance"])
def test_the_others_go_on_when_a_search_runs_out_of_memory(failing, searches, monkeypatch):
    problem, refuse = random_problem(0, C=1.0), Mock(side_effect=MemoryError)
    solve(problem)  # compiling is a solve too
    monkeypatch.setattr(Frontier, failing, refuse)
    searches("semidefinite", "labels")
    assert_equals_enumeration(problem)
    assert refuse.call_count == 1


def test_the_incumbent_is_kept_when_every_search_runs_out_of_memory(searches, monkeypatch):
    problem = Problem(generate(12, 5, seed=0), 3, kernel="rbf")
    optimum = solve(problem).objective
    monkeypatch.setattr(Frontier, "advance", Mock(side_effect=MemoryError))
    searches("semidefinite")
    result = solve(problem)
    assert result.status == "feasible"
    assert result.lower_bound < optimum <= result.objective * (1 + 1e-6)
