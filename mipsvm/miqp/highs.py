"""HiGHS, through highspy. It solves no MIQP, so this is outer approximation.

Each square in ½‖w‖² is replaced by a variable that lies above some of its tangents. That MILP's optimum
is a bound. Its labels, refitted, give an incumbent, and tangents at the refitted w make the MILP exact
for those labels. So no labelling comes back unless it is optimal, and the rounds end.
"""

from typing import Any

import numpy as np
from scipy import sparse

from mipsvm.miqp.backend import Backend
from mipsvm.miqp.program import SCALED_OBJECTIVE
from mipsvm.miqp.search import TOLERANCE, Ending, Search

# The first tangents touch each square where it is worth these parts of a good objective.
_FIRST_TANGENTS = SCALED_OBJECTIVE * 0.5 ** np.arange(0, 12, 1.5)
# A tangent that would lift its square by less is not worth a row.
_LEAST_LIFT = 1e-8


def optimize(search: Search) -> Ending:
    from highspy import HighsModelStatus as Status

    milp = _Approximation(search)
    for height in _FIRST_TANGENTS:
        for sign in -1, 1:
            milp.add_tangents(sign * np.sqrt(2 * height / milp.curvature))
    if search.start is not None:
        milp.add_tangents(search.start[milp.squared])
    while not search.monitor.stopped:
        status = milp.solve()
        if status in (Status.kInfeasible, Status.kUnboundedOrInfeasible):
            return "infeasible"
        if status not in (Status.kOptimal, Status.kTimeLimit, Status.kInterrupt):
            return "failed"
        added = sum(milp.add_tangents(w) for w in milp.touching_points())
        search.settle()
        closed = search.best and search.claimed_bound >= search.best.objective * (1 - search.options.gap)
        if closed or (status == Status.kOptimal and not added):
            return "finished"
    return "interrupted" if search.monitor.interrupted else "time_limit"


class _Approximation:
    """The MILP. Its columns are the program's, and then one for each square."""

    def __init__(self, search: Search) -> None:
        from highspy import Highs

        self.search, program = search, search.program
        self.squared = np.flatnonzero(program.curvature)
        self.curvature = program.curvature[self.squared]
        self.width, count = len(program.cost), len(self.squared)
        self.touched = np.zeros((1, count))  # the bound of 0 on each square is its tangent at 0
        self.earlier_nodes = 0

        self.highs = highs = Highs()
        highs.silent()
        settings = {
            "threads": search.options.workers,
            "random_seed": search.seed,
            "mip_rel_gap": search.gap / 2,
            "mip_abs_gap": 0.0,
            "mip_improving_solution_save": True,
            "small_matrix_value": 1e-12,
        }
        if search.tight:
            settings |= {"mip_feasibility_tolerance": TOLERANCE, "primal_feasibility_tolerance": TOLERANCE}
        for name, value in settings.items():
            highs.setOptionValue(name, value)

        total = self.width + count
        highs.addVars(
            total, np.r_[program.lower, np.zeros(count)], np.r_[program.upper, np.full(count, np.inf)]
        )
        highs.changeColsCost(total, np.arange(total), np.r_[program.cost, np.ones(count)])
        whole = np.flatnonzero(program.integer)
        highs.changeColsIntegrality(len(whole), whole, np.ones(len(whole), dtype=np.uint8))
        self._add_rows(program.matrix, program.row_lower, program.row_upper)
        highs.cbMipInterrupt.subscribe(self._listen)
        highs.cbSimplexInterrupt.subscribe(self._obey)
        self.aborted = False

    def add_tangents(self, w: np.ndarray) -> int:
        """Add square_j ≥ c_j·w_j·x_j − ½c_j·w_j², where the tangents so far fall short at w_j."""
        new = np.flatnonzero(self.curvature / 2 * ((self.touched - w) ** 2).min(axis=0) > _LEAST_LIFT)
        self.touched = np.vstack([self.touched, np.where(np.isin(np.arange(len(w)), new), w, 0)])
        slopes = (self.curvature * w)[new]
        values, columns = np.c_[-slopes, np.ones(len(new))], np.c_[self.squared[new], self.width + new]
        shape = len(new), self.width + len(w)
        rows = sparse.csr_array((values.ravel(), columns.ravel(), 2 * np.arange(len(new) + 1)), shape=shape)
        self._add_rows(rows, -slopes * w[new] / 2, np.full(len(new), np.inf))
        return len(new)

    def solve(self) -> Any:
        from highspy import HighsModelStatus

        search, highs = self.search, self.highs
        if search.start is not None and search.best is not None:
            start = search.scaled.scale(search.form.point(search.best))
            values = np.r_[start, self.curvature * start[self.squared] ** 2 / 2]
            highs.setSolution(len(values), np.arange(len(values)), values)
        highs.setOptionValue("time_limit", search.seconds)
        search.run(highs.run, lambda: setattr(self, "aborted", True))
        status, info = highs.getModelStatus(), highs.getInfo()
        self.earlier_nodes += max(0, info.mip_node_count)
        if search.program.integer.any():
            search.prove(info.mip_dual_bound, self.earlier_nodes)
        elif status == HighsModelStatus.kOptimal:
            search.prove(info.objective_function_value, 0)
        return status

    def touching_points(self) -> list[np.ndarray]:
        """The w of the last few solutions of the MILP, as they stand and refitted."""
        search, last = self.search, self.highs.getSolution()
        saved = [solution.col_value for solution in self.highs.getSavedMipSolutions()[-5:-1]]
        points = []
        for columns in saved + ([last.col_value] if last.value_valid else []):
            values = np.array(columns[: self.width])
            points.append(values)
            if (found := search.consider(values)) and search.start is not None:
                points.append(search.scaled.scale(search.form.point(found)))
        return [point[self.squared] for point in points]

    def _add_rows(self, rows: sparse.csr_array, lower: np.ndarray, upper: np.ndarray) -> None:
        self.highs.addRows(len(lower), lower, upper, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)

    def _listen(self, event: Any) -> None:
        self.search.prove(event.data_out.mip_dual_bound, self.earlier_nodes + event.data_out.mip_node_count)
        self._obey(event)

    def _obey(self, event: Any) -> None:
        if self.aborted:
            event.interrupt()


BACKEND = Backend("highs", "highspy", "pip install .", optimize)
prepare, solve = BACKEND.prepare, BACKEND.solve
