"""The dual of a large SVM, solved a working set at a time."""

import numpy as np

from mipsvm.monitor import Monitor
from mipsvm.qp import newton, smo
from mipsvm.qp.compiling import compiled
from mipsvm.qp.dual import Fit, Groups, carry_over, intercept_shift, room_left
from mipsvm.qp.spaces import LinearSpace, Space

_SMO_BLOCK = 512
_FEWEST_NEWTON_ROWS = 1000


class SmoFitter:
    """For kernels and for very many features: SMO on blocks of the instances that violate most."""

    def __init__(self, space: Space, groups: Groups, monitor: Monitor) -> None:
        self.space, self.groups, self.monitor = space, groups, monitor

    def fit(self, labels: np.ndarray, start: Fit | None, tolerance: float, cutoff: float = np.inf) -> Fit:
        fit = start or zero_fit(self.space)
        fit = self._moved(fit._replace(labels=labels), carry_over(self.groups, fit.beta, labels))
        while fit.value < cutoff and not self.monitor.stopped:
            urgency = urgencies(self.groups, labels, fit.beta, fit.scores)
            worst = urgency.max()
            if worst <= tolerance:
                break
            # Instances just short of violating are likely to be needed before the block is done.
            size = min(_SMO_BLOCK, self.space.most_rows, np.count_nonzero(urgency > -min(worst, 0.05)))
            chosen = _most_urgent(urgency, labels - fit.scores, size)
            beta = fit.beta.copy()
            part = beta[chosen]
            enough = max(tolerance / 2, worst / (5 if size == _SMO_BLOCK else 100))
            groups = restrict(self.groups, beta, chosen)
            smo.improve_block(
                self.space.block(chosen), groups, labels[chosen], part, fit.scores[chosen], enough
            )
            if np.array_equal(part, beta[chosen]):
                break
            beta[chosen] = part
            fit = self._moved(fit, beta)
        return fit

    def _moved(self, fit: Fit, beta: np.ndarray) -> Fit:
        w = fit.w
        if isinstance(self.space, LinearSpace):
            w = w + self.space.combine(beta - fit.beta)
            scores = self.space.points @ w + fit.intercept
        else:
            scores = fit.scores + self.space.expand(beta - fit.beta)
        return centred_fit(self.groups, fit.labels, beta, w, fit.intercept, scores)


class NewtonFitter:
    """For many instances with few features: Newton's method on all that violate, or nearly do."""

    def __init__(self, space: LinearSpace, groups: Groups, monitor: Monitor) -> None:
        self.space, self.groups, self.monitor = space, groups, monitor

    def fit(self, labels: np.ndarray, start: Fit | None, tolerance: float, cutoff: float = np.inf) -> Fit:
        _, beta, w, b, scores, _ = start or zero_fit(self.space)
        beta = carry_over(self.groups, beta, labels)
        combined = self.space.combine(beta)
        labelled, size, chosen = np.count_nonzero(labels), 0, None
        while not self.monitor.stopped:
            urgency = urgencies(self.groups, labels, beta, scores)
            violators = np.count_nonzero(urgency > 0)
            if chosen is not None and (size == labelled or np.delete(urgency, chosen).max() <= tolerance):
                break
            # A set that at least doubles ends as the whole problem, so the loop ends.
            size = min(labelled, max(_FEWEST_NEWTON_ROWS, 10 * self.space.width, 4 * violators, 2 * size))
            size = labelled if 2 * size > labelled else size
            chosen = np.sort(np.argpartition(-urgency, size - 1)[:size])
            points = self.space.points if size == len(labels) else self.space.points[chosen]
            held_w = combined - beta[chosen] @ points
            groups = restrict(self.groups, beta, chosen)
            block = newton.Block(points, groups, labels[chosen], held_w, beta.sum() - beta[chosen].sum())
            beta[chosen], w, b = newton.solve_block(block, beta[chosen], w, b, tolerance, self.monitor)
            combined, scores = held_w + beta[chosen] @ points, self.space.points @ w + b
        return Fit(labels, beta, w, b, scores, beta @ labels - combined @ combined / 2)


def zero_fit(space: Space) -> Fit:
    zeros = np.zeros(space.count)
    return Fit(zeros.astype(np.int64), zeros, np.zeros(space.width), 0.0, zeros, 0.0)


def centred_fit(
    groups: Groups, labels: np.ndarray, beta: np.ndarray, w: np.ndarray, intercept: float, scores: np.ndarray
) -> Fit:
    """The fit of this dual point, with the best intercept."""
    shift = intercept_shift(groups, labels, beta, scores)
    return Fit(labels, beta, w, intercept + shift, scores + shift, beta @ (labels - (scores - intercept) / 2))


def _most_urgent(urgency: np.ndarray, slopes: np.ndarray, size: int) -> np.ndarray:
    """The `size` most urgent instances. SMO needs pairs, so each sign of slope is sure of a share."""
    if size < _SMO_BLOCK // 16 or size == np.count_nonzero(urgency > -np.inf):
        return np.sort(np.argpartition(-urgency, size - 1)[:size])
    urgency = urgency.copy()
    for side in np.flatnonzero(slopes > 0), np.flatnonzero(slopes <= 0):
        if share := min(len(side), size // 3):
            urgency[side[np.argpartition(-urgency[side], share - 1)[:share]]] += 1e30
    return np.sort(np.argpartition(-urgency, size - 1)[:size])


@compiled
def urgencies(groups: Groups, labels: np.ndarray, beta: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """By how much each instance violates optimality. Below 0, how far it is from doing so."""
    room = room_left(groups, beta)
    urgency = np.full(len(beta), -np.inf)
    for group in range(len(room)):
        members = groups.members[groups.starts[group] : groups.starts[group + 1]]
        # The two largest margin violations in the group, and the least among its support.
        top, second, least = -np.inf, -np.inf, np.inf
        for i in members:
            if labels[i] != 0:
                violation = 1 - labels[i] * scores[i]
                top, second = max(top, violation), max(second, min(top, violation))
                least = min(least, violation) if beta[i] != 0 else least
        for i in members:
            if labels[i] != 0:
                violation = 1 - labels[i] * scores[i]
                urgency[i] = violation if room[group] > 0 else -np.inf
                if beta[i] != 0:
                    urgency[i] = max(
                        urgency[i], -violation, (second if violation == top else top) - violation
                    )
                if violation > least or (beta[i] == 0 and room[group] == 0):
                    urgency[i] = max(urgency[i], violation - least)
                if beta[i] != 0 and violation == top and second >= least:
                    urgency[i] = max(urgency[i], 0.0)
    return urgency


@compiled
def restrict(groups: Groups, beta: np.ndarray, chosen: np.ndarray) -> Groups:
    """The groups of the chosen instances, with the caps that the others leave them."""
    room = room_left(groups, beta)
    renumbered = np.full(len(room), -1)
    of, caps, starts = np.empty_like(chosen), np.empty(len(chosen)), np.zeros(len(chosen) + 2, dtype=np.int64)
    count = 0
    for a, i in enumerate(chosen):
        group = groups.of[i]
        if renumbered[group] < 0:
            renumbered[group], caps[count] = count, room[group]
            count += 1
        of[a] = renumbered[group]
        caps[of[a]] += abs(beta[i])
        starts[of[a] + 2] += 1
    for group in range(count):
        starts[group + 2] += starts[group + 1]
    members = np.empty_like(chosen)
    for a in range(len(chosen)):
        members[starts[of[a] + 1]] = a
        starts[of[a] + 1] += 1
    return Groups(of, members, starts[: count + 1], caps[:count])
