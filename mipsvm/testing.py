"""A test for your own suite: "my heuristic is within 5% of the optimum on these instances".

@pytest.mark.parametrize("name", instance_names("mi-SVM"))
def test_it_is_within_5_percent(name):
    assert_within(my_heuristic, 0.05, name)
"""

from collections.abc import Iterable
from typing import Any

from mipsvm import instances as library
from mipsvm.errors import SolverError
from mipsvm.heuristics.user import name_of
from mipsvm.options import is_number, problem_name, require
from mipsvm.problem import Problem
from mipsvm.solving import solve
from mipsvm.study.excess import TIE, Yardstick, describe_excess
from mipsvm.study.lineup import Solver, as_list

__all__ = ["assert_within", "instance_names"]


def instance_names(problem: str | int | Iterable[str | int] | None = None) -> list[str]:
    """The names of the library's instances: all, or those of some problems."""
    if problem is None:
        return library.names()
    wanted = set(map(problem_name, as_list("problem", problem)))
    return [name for name in library.names() if library.load(name).problem.name in wanted]


def assert_within(
    heuristic: Solver,
    excess: float,
    instances: str | Problem | Iterable[str | Problem] | None = None,
    **options: Any,
) -> dict[str, float]:
    """Fail unless the heuristic is proved to be within `excess` (0.05 for 5%) of each optimum.

    Args:
        instances: names from `instance_names`, or problems of your own, which `exact` then solves;
            the whole library if not given.
        options: those of `solve`, such as `seed` and `time_limit`.

    Returns the excess on each instance; where there is no proof, the most that it can be.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    require(is_number(excess) and excess >= 0, "excess", "a share from 0, such as 0.05", excess)
    chosen = as_list("instances", library.names() if instances is None else instances)
    found, misses = {}, []
    for place, instance in enumerate(chosen):
        name = instance if isinstance(instance, str) else getattr(instance, "name", "")
        name = f"{name} #{place}" if isinstance(instance, Problem) else name
        try:
            least, greatest = _measure(
                heuristic, instance if isinstance(instance, Problem) else name, options
            )
        except SolverError as error:
            raise AssertionError(f"{name}: {error}") from error
        if greatest is None or greatest > excess + TIE:
            misses.append(f"  {name}: {describe_excess(least, greatest)}")
        else:
            found[name] = greatest
    if misses:
        heading = f"{name_of(heuristic)} is not within {100 * excess:g}% of the optimum on:"
        raise AssertionError("\n".join([heading, *misses]))
    return found


def _measure(
    heuristic: Solver, instance: str | Problem, options: dict[str, Any]
) -> tuple[float, float | None]:
    problem, optimum = (instance, None) if isinstance(instance, Problem) else library.load(instance)[1:3]
    result = solve(problem, heuristic, **options)
    if result.status == "interrupted":
        raise KeyboardInterrupt
    if optimum is not None:
        excess = max(0.0, result.objective / optimum - 1)
        return excess, excess
    proof = solve(problem, "exact", **options)
    if proof.status == "interrupted":
        raise KeyboardInterrupt
    return Yardstick.of([result.objective, proof.objective], [proof.lower_bound]).excess(result.objective)
