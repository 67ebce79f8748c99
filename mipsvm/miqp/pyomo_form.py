"""Problems (1) to (4) in Pyomo."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.core.expr import LinearExpression, MonomialTermExpression
from pyomo.repn import generate_standard_repn
from scipy import sparse

from mipsvm.errors import InputError
from mipsvm.miqp.formulation import Formulation
from mipsvm.miqp.program import Program
from mipsvm.problem import Problem


def pyomo_model(
    problem: Problem, upper_bound: float | None = None, *, big_m: float | None = None
) -> pyo.ConcreteModel:
    """The literal MIQP, with the variables `w`, `b`, `xi` and `z`, indexed from 0.

    `z[i]` is (1 + y_i) / 2 in (1) and (3), and selects instance i in (2) and (4). `f[i]` is its score.
    The default M holds under any further rows on `z`. `upper_bound`, a value that the optimum does not
    exceed, makes it smaller. Rows on `w`, `b` or `xi` need your own `big_m`.
    """
    return build(Formulation(problem, upper_bound, big_m))


def build(form: Formulation) -> pyo.ConcreteModel:
    problem, bags, M = form.problem, form.problem.bags, form.big_m.tolist()
    model = pyo.ConcreteModel(problem.name)
    model.formulation = form
    w = model.w = pyo.Var(range(form.phi.shape[1]))
    b = model.b = pyo.Var()
    xi = model.xi = pyo.Var(range(len(form.slack_costs)), within=pyo.NonNegativeReals)
    z = model.z = pyo.Var(range(bags.n_instances), within=pyo.Binary)

    # f_i = ⟨w, φ(x_i)⟩ + b
    entries = list(w.values())
    f = model.f = pyo.Expression(range(bags.n_instances), rule=lambda _, i: _dot(form.phi[i], entries) + b)
    slack = [xi[k] for k in form.slack_of.tolist()]

    # ½‖w‖² + C·Σξ
    model.objective = pyo.Objective(
        expr=sum(0.5 * entry**2 for entry in entries) + _dot(form.slack_costs, list(xi.values()))
    )

    # y_i·f_i ≥ 1 − ξ, as one row for y_i = +1 and one for y_i = −1. M switches off the one that is not meant.
    model.positive_margin = pyo.Constraint(
        form.may_be_positive.tolist(), rule=lambda _, i: f[i] >= 1 - slack[i] - M[i] * (1 - z[i])
    )
    model.negative_margin = pyo.Constraint(
        form.may_be_negative.tolist(),
        rule=lambda _, i: -f[i] >= 1 - slack[i] - M[i] * (1 - z[i] if problem.ignores_rest else z[i]),
    )

    # The θ rows, times |I| and rounded to whole instances. (1) and (2) have the quotas 1 and |I|.
    count = [sum(z[i] for i in rows.tolist()) for rows in bags.members]
    quota, size = problem.quotas.tolist(), bags.sizes.tolist()
    model.theta_pos = pyo.Constraint(
        np.flatnonzero(bags.labels > 0).tolist(), rule=lambda _, bag: count[bag] >= quota[bag]
    )
    model.theta_neg = pyo.Constraint(
        np.flatnonzero(bags.labels < 0).tolist(),
        rule=lambda _, bag: (
            count[bag] >= quota[bag] if problem.ignores_rest else count[bag] <= size[bag] - quota[bag]
        ),
    )
    return model


def formulation_of(model: Any) -> Formulation | None:
    return getattr(model, "formulation", None)


def compile_model(model: pyo.ConcreteModel) -> Program:
    """The model's matrices. The columns are w, b, ξ, z, and then any variables that the user added."""
    if any(model.component_data_objects(pyo.SOSConstraint, active=True)):
        raise InputError("only linear rows can be added to a model, and this one has an SOS constraint")
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if len(objectives) != 1:
        raise InputError(f"the model must have one objective, but has {len(objectives)}")
    own = [*model.w.values(), model.b, *model.xi.values(), *model.z.values()]
    place = ComponentMap((variable, column) for column, variable in enumerate(own))
    fixed = [variable for variable in own if variable.fixed]
    try:
        # Pyomo would fold them into the constants, and a fixed w would drop out of the objective.
        for variable in fixed:
            variable.unfix()
        goal = generate_standard_repn(objectives[0].expr * int(objectives[0].sense))
        rows = [_row(row, place) for row in model.component_data_objects(pyo.Constraint, active=True)]
    finally:
        for variable in fixed:
            variable.fix()
    if goal.nonlinear_expr is not None or any(left is not right for left, right in goal.quadratic_vars):
        raise InputError("the objective must stay ½‖w‖² + C·Σξ")
    linear, squared = _columns(goal.linear_vars, place), _columns([v for v, _ in goal.quadratic_vars], place)

    columns, values, lower, upper = zip(*rows, strict=True)
    starts = np.r_[0, np.cumsum([len(row) for row in columns])]
    matrix = sparse.csr_array(
        (np.concatenate(values), np.concatenate(columns), starts), shape=(len(rows), len(place))
    )
    bounds = np.array([(v.value, v.value) if v.fixed else v.bounds for v in place], dtype=float)

    def load(point: np.ndarray) -> None:
        for variable, value in zip(place, point.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)

    return Program(
        curvature=2 * np.bincount(squared, goal.quadratic_coefs, len(place)),
        cost=np.bincount(linear, goal.linear_coefs, len(place)),
        matrix=matrix,
        row_lower=np.array(lower),
        row_upper=np.array(upper),
        lower=np.where(np.isnan(bounds[:, 0]), -np.inf, bounds[:, 0]),
        upper=np.where(np.isnan(bounds[:, 1]), np.inf, bounds[:, 1]),
        integer=np.array([variable.is_integer() for variable in place]),
        load=load,
    )


def _dot(coefficients: np.ndarray, variables: list[Any]) -> LinearExpression:
    terms = zip(coefficients.tolist(), variables, strict=True)
    return LinearExpression([MonomialTermExpression(term) for term in terms if term[0]])


def _row(row: Any, place: ComponentMap) -> tuple[np.ndarray, np.ndarray, float, float]:
    lower, body, upper = row.to_bounded_expression(evaluate_bounds=True)
    terms = generate_standard_repn(body, quadratic=False)
    if not terms.is_linear():
        raise InputError(f"only linear rows can be added to a model, and {row.name} is not linear")
    return (
        _columns(terms.linear_vars, place),
        np.array(terms.linear_coefs, dtype=float),
        -np.inf if lower is None else lower - terms.constant,
        np.inf if upper is None else upper - terms.constant,
    )


def _columns(variables: Any, place: ComponentMap) -> np.ndarray:
    return np.array([place.setdefault(variable, len(place)) for variable in variables], dtype=np.int64)
