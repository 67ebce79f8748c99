"""HiGHS, by outer approximation of the literal big-M model."""

from functools import partial

from mipsvm.miqp.highs import BACKEND
from solvers.peer import enter_peer

enter = partial(enter_peer, BACKEND)
