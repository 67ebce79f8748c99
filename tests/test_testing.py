import pytest

from mipsvm import InputError, Problem, Solution, instances
from mipsvm.study import generate
from mipsvm.testing import assert_within, instance_names


def test_it_passes_and_fails_at_the_recorded_gap():
    worst = max(map(instances.load, instance_names("mi-SVM")), key=lambda each: each.heuristic / each.optimum)
    gap = worst.heuristic / worst.optimum - 1
    assert assert_within("alternating", gap * 1.01, worst.name) == {worst.name: pytest.approx(gap, rel=1e-4)}
    with pytest.raises(AssertionError, match=f"alternating is not within .*\n  {worst.name}: {gap:.2%}"):
        assert_within("alternating", gap * 0.99, worst.name)


def test_instances_are_chosen_by_problem():
    assert {name[:2] for name in instance_names([2, "theta-mi-SVM"])} == {"p2", "p3"}


def test_an_infeasible_answer_fails_the_test():
    def negative(problem, *, seed, time_limit):
        return Solution(labels=[-1] * problem.bags.n_instances)

    with pytest.raises(AssertionError, match="breaks its quota"):
        assert_within(negative, 100)


def test_a_problem_of_the_user_passes_only_with_a_proof():
    assert_within("enumerate", 0, Problem(generate(6, 3)))
    with pytest.raises(AssertionError, match=r"\[.*%, "):
        assert_within("exact", 0.05, Problem(generate(80, 8, dimension=20, separation=1), 3), time_limit=0.1)


def test_it_cannot_pass_on_no_instances():
    with pytest.raises(InputError, match="at least one"):
        assert_within("exact", 0.05, [])
