"""The literal mixed-integer models, and the general solvers behind them.

A problem becomes a `Formulation` (its numbers), then a Pyomo or cvxpy model, then a `Program` (that
model's matrices), which each back end loads. Names are resolved on first use, since both modelers are
slow to import.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "cvxpy_model": "cvxpy_form",
    "pyomo_model": "pyomo_form",
    "solve_model": "editing",
    "write_model": "export",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mipsvm.miqp' has no attribute {name!r}")
    return getattr(import_module(f"mipsvm.miqp.{_HOMES[name]}"), name)
