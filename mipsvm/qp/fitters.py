"""The choice of QP method, and the driver of the active-set method."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from mipsvm.monitor import Monitor
from mipsvm.qp import active_set
from mipsvm.qp.active_set import State, Svm
from mipsvm.qp.decomposition import InteriorPointFitter, SmoFitter
from mipsvm.qp.dual import Fit, Groups, carry_over, intercept_shift, room_left
from mipsvm.qp.spaces import KernelSpace, LinearSpace, Space
from mipsvm.scaling import dense

# How far a margin may be off in a fit that is an answer, and in one that only steers a search.
FINE, ROUGH = 1e-7, 1e-3

_SMALL_KERNEL_COUNT = 300
_SMALL_LINEAR_COUNT, _SMALL_LINEAR_ENTRIES = 2000, 500_000
_INTERIOR_POINT_WIDTH = 1000


class Fitter(Protocol):
    """Fits SVMs on one set of instances. A fit ends early if the monitor says so."""

    @property
    def space(self) -> Space: ...

    def fit(self, labels: np.ndarray, start: Fit | None, tolerance: float) -> Fit:
        """The SVM on `labels`, where 0 leaves an instance out, warm from `start`."""
        ...


def fitter_type(space: Space) -> Callable[[Any, Groups, Monitor], Fitter]:
    """The method that suits the problem's shape. Each fitter serves one thread."""
    if isinstance(space, KernelSpace):
        return ActiveSetFitter if space.count <= min(_SMALL_KERNEL_COUNT, space.most_rows) else SmoFitter
    if space.count <= _SMALL_LINEAR_COUNT and space.count * space.width <= _SMALL_LINEAR_ENTRIES:
        return ActiveSetFitter
    return InteriorPointFitter if space.width <= min(_INTERIOR_POINT_WIDTH, space.count) else SmoFitter


class ActiveSetFitter:
    """For small problems, and for all of `exact`. It solves to full precision whatever the tolerance."""

    def __init__(self, space: Space, groups: Groups, monitor: Monitor, *, use_gram: bool = False) -> None:
        self.space, self.monitor = space, monitor
        # What centring took from each instance's kernel values, on average.
        self._means = np.zeros(space.count)
        if isinstance(space, LinearSpace) and not use_gram:
            points = dense(space.points)
            self.svm = Svm(points, points.T.copy(), groups, _radius((points**2).sum(axis=1)), 0.0)
        else:
            gram = space.block(np.arange(space.count))
            magnitude = space.magnitude() if isinstance(space, KernelSpace) else gram.diagonal().max()
            self._means = gram.mean(axis=0)
            # A kernel space may have lent us its cache.
            gram = np.subtract(gram, self._means, out=gram if isinstance(space, LinearSpace) else None)
            gram -= (self._means - self._means.mean())[:, None]
            self.svm = Svm(
                np.empty((space.count, 0)), gram, groups, _radius(gram.diagonal()), float(magnitude)
            )
        self.state = active_set.empty_state(self.svm)
        self._empty = self.state.memory[: -len(self.state.factor)].copy()

    def fit(self, labels: np.ndarray, start: Fit | None, tolerance: float, cutoff: float = np.inf) -> Fit:
        if start is None or not self._restart(labels, carry_over(self.svm.groups, start.beta, labels), start):
            self._clear(labels)
        steps_left, slice_ = active_set.step_limit(self.svm), active_set.steps_per_slice(self.svm)
        while steps_left > 0:
            outcome, _, steps = active_set.optimize(self.svm, self.state, cutoff, slice_)
            steps_left = (
                steps_left - steps if outcome == active_set.UNFINISHED and not self.monitor.stopped else 0
            )
        fit = self.read(self.state)
        shift = intercept_shift(self.svm.groups, labels, fit.beta, fit.scores)
        return fit._replace(intercept=fit.intercept + shift, scores=fit.scores + shift)

    def bound(self) -> float:
        """A proven lower bound on the SVM that was last fitted."""
        return active_set.optimize(self.svm, self.state, np.inf, 0)[1]

    def read(self, state: State) -> Fit:
        """The fit that a state of this SVM stands for."""
        beta, labels = state.beta.copy(), state.labels.astype(np.int64)
        from_gram = isinstance(self.space, LinearSpace) and not len(state.w)
        w = self.space.combine(beta) if from_gram else state.w.copy()  # type: ignore[union-attr]
        intercept, scores = state.intercept[0], state.scores.copy()
        value = beta @ (labels - (scores - intercept) / 2)
        return Fit(labels, beta, w, intercept - self._means @ beta, scores, value)

    def _clear(self, labels: np.ndarray) -> None:
        self.state.memory[: len(self._empty)] = self._empty
        self.state.labels[:] = self.state.signs[:] = self.state.side[:] = labels
        self.state.scratch[:] = 0

    def _restart(self, labels: np.ndarray, beta: np.ndarray, start: Fit) -> bool:
        self._clear(labels)
        self.state.beta[:] = beta
        self.state.intercept[0] = self.state.scores[:] = start.intercept + self._means @ start.beta
        return active_set.restart(self.svm, self.state, room_left(self.svm.groups, beta))


def _radius(squared_norms: np.ndarray) -> float:
    # If all instances coincide, any positive scale serves.
    return float(np.sqrt(squared_norms.max())) if squared_norms.max() > 1e-100 else 1.0
