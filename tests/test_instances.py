"""The gap fixtures: every solver over the library of instances."""

import pytest

from mipsvm import InputError, instances, solve
from mipsvm.options import HEURISTICS, MIP_SOLVERS


@pytest.fixture(params=instances.names())
def instance(request):
    return instances.load(request.param)


@pytest.mark.parametrize("solver", ["exact", "enumerate", *MIP_SOLVERS])
def test_exact_solvers_prove_the_optimum(instance, solver):
    pytest.importorskip({"gurobi": "gurobipy", "cplex": "cplex"}.get(solver, "mipsvm"))
    if solver == "enumerate" and instance.problem.log10_labellings > 5:
        pytest.skip("too many labellings for a quick test")
    result = solve(instance.problem, solver, threads=1)
    assert (result.status, result.objective) == ("optimal", pytest.approx(instance.optimum, rel=2e-6))


@pytest.mark.parametrize("solver", HEURISTICS)
def test_no_heuristic_beats_the_optimum_or_does_worse_than_recorded(instance, solver):
    objective = solve(instance.problem, solver, threads=1).objective
    assert instance.optimum * (1 - 1e-6) <= objective <= instance.heuristic * (1 + 1e-6)


def test_the_recorded_heuristic_gap_holds(instance):
    assert solve(instance.problem, "alternating").objective == pytest.approx(instance.heuristic, rel=1e-6)


def test_the_library_has_hits_and_far_misses_over_all_four_problems():
    library = [instances.load(name) for name in instances.names()]
    ratios = [instance.heuristic / instance.optimum for instance in library]
    assert len(library) >= 24
    assert {instance.problem.number for instance in library} == {1, 2, 3, 4}
    assert sum(ratio < 1 + 1e-6 for ratio in ratios) >= 3
    assert sum(ratio > 2 for ratio in ratios) >= 3


def test_the_hand_checked_instance_has_the_values_worked_out_in_the_readme():
    instance = instances.load("p2-by-hand")
    assert (instance.optimum, instance.heuristic) == (1**2 / 2, 2**2 / 2)


def test_an_unknown_name_is_refused():
    with pytest.raises(InputError, match="no instance 'p5'"):
        instances.load("p5")
