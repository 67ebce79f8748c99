"""CPLEX on the literal big-M model."""

from functools import partial

from mipsvm.miqp.cplex import BACKEND
from solvers.peer import enter_peer

enter = partial(enter_peer, BACKEND)
