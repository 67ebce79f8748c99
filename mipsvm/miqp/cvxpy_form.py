"""Problems (1) to (4) in cvxpy."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.qp_solvers.qp_solver import QpSolver
from scipy import sparse

from mipsvm.errors import InputError
from mipsvm.miqp.formulation import Formulation
from mipsvm.miqp.program import Program
from mipsvm.problem import Problem

_VARIABLES = ("w", "b", "xi", "z")


def cvxpy_model(
    problem: Problem, upper_bound: float | None = None, *, big_m: float | None = None
) -> cp.Problem:
    """The literal MIQP. Its `var_dict` holds `w`, `b`, `xi` and `z`, and each constraint has a `label`.

    `z[i]` is (1 + y_i) / 2 in (1) and (3), and selects instance i in (2) and (4).
    The default M holds under any further rows on `z`. `upper_bound`, a value that the optimum does not
    exceed, makes it smaller. Rows on `w`, `b` or `xi` need your own `big_m`.
    """
    return build(Formulation(problem, upper_bound, big_m))


def build(form: Formulation) -> cp.Problem:
    problem, bags, M = form.problem, form.problem.bags, form.big_m
    w = cp.Variable(form.phi.shape[1], name="w")
    b = cp.Variable(name="b")
    xi = cp.Variable(len(form.slack_costs), name="xi")
    z = cp.Variable(bags.n_instances, name="z", boolean=True)
    # An edited model is a new `cp.Problem`, and only its variables come along.
    vars(w)["formulation"] = form

    f = form.phi @ w + b
    slack = xi[form.slack_of]
    count = sparse.csr_array((np.ones(bags.n_instances), (bags.bag_index, np.arange(bags.n_instances)))) @ z
    up, down, quota = form.may_be_positive, form.may_be_negative, problem.quotas
    positive, negative = np.flatnonzero(bags.labels > 0), np.flatnonzero(bags.labels < 0)

    rows = {
        # y_i·f_i ≥ 1 − ξ, as one row for y_i = +1 and one for y_i = −1. M switches off the one not meant.
        "positive_margin": f[up] >= (1 - slack - cp.multiply(M, 1 - z))[up],
        "negative_margin": -f[down]
        >= (1 - slack - cp.multiply(M, 1 - z if problem.ignores_rest else z))[down],
        "slack": xi >= 0,
        # The θ rows, times |I| and rounded to whole instances. (1) and (2) have the quotas 1 and |I|.
        "theta_pos": count[positive] >= quota[positive],
        "theta_neg": (
            count[negative] >= quota[negative]
            if problem.ignores_rest
            else count[negative] <= (bags.sizes - quota)[negative]
        ),
    }
    objective = cp.Minimize(0.5 * cp.sum_squares(w) + form.slack_costs @ xi)
    return cp.Problem(objective, [row.set_label(name) for name, row in rows.items()])


def formulation_of(model: cp.Problem) -> Formulation | None:
    return next((vars(v)["formulation"] for v in model.variables() if "formulation" in vars(v)), None)


def compile_model(model: cp.Problem) -> Program:
    """The model's matrices. The columns are w, b, ξ, z, and then any others that cvxpy or the user added."""
    try:
        data, chain, inverse = model.get_problem_data(_MatrixForm())
    except (cp.SolverError, cp.DCPError):
        raise InputError("only linear rows can be added to a model, and this one has others") from None
    first = data["param_prob"].var_id_to_col
    # Ids rise in order of creation, so the model's own variables come before any of the user's namesakes.
    named = {v.name(): v for v in sorted(model.variables(), key=lambda v: -v.id)}
    own = np.concatenate([first[named[name].id] + np.arange(named[name].size) for name in _VARIABLES])
    order = np.r_[own, np.setdiff1d(np.arange(data["n_var"]), own)]
    binary = np.isin(order, data["bool_vars_idx"])

    def load(point: np.ndarray) -> None:
        model.unpack_results(point[np.argsort(order)], chain, inverse)

    if sparse.triu(data["P"], 1).count_nonzero():
        raise InputError("the objective must stay ½‖w‖² + C·Σξ")
    return Program(
        curvature=data["P"].diagonal()[order],
        cost=data["q"][order],
        matrix=sparse.vstack([data["A"], data["F"]], format="csr")[:, order],
        row_lower=np.r_[data["b"], np.full(data["n_ineq"], -np.inf)],
        row_upper=np.r_[data["b"], data["G"]],
        lower=np.where(binary, 0, -np.inf),
        upper=np.where(binary, 1, np.inf),
        integer=binary | np.isin(order, data["int_vars_idx"]),
        load=load,
    )


class _MatrixForm(QpSolver):
    """Makes cvxpy compile for a mixed-integer QP solver, whichever ones are installed."""

    MIP_CAPABLE = True

    def name(self) -> str:
        return "MIPSVM"

    def import_solver(self) -> None:
        pass

    def cite(self, data: Any) -> str:
        return ""

    def solve_via_data(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("the back ends take the matrices")

    def invert(self, solution: np.ndarray, inverse_data: Any) -> Solution:
        # The point is only stored, with no claim. cvxpy warns at every status but this one.
        return Solution(cp.OPTIMAL, np.nan, {inverse_data[self.VAR_ID]: solution}, {}, {})
