"""A semismooth Newton augmented Lagrangian method for many instances with few features.

Each outer step is a proximal step of length σ on the dual. Its primal side is a smooth, piecewise
quadratic function of (w, b), whose Hessian involves only the instances near the margin. So a Newton
step costs one pass over the data and one solve in as many unknowns as there are features.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from mipsvm.bags import Matrix
from mipsvm.monitor import Monitor
from mipsvm.qp.compiling import compiled, step
from mipsvm.qp.dual import FULL, Groups
from mipsvm.scaling import dense

_GROWTH = 6.0
_OUTER_STEPS = 40
_NEWTON_STEPS = 50
_LINE_STEPS = 30


class Block(NamedTuple):
    """The instances that may move. The β of all others adds up to `held_w` and `held_sum`."""

    points: Matrix
    groups: Groups
    labels: np.ndarray
    held_w: np.ndarray
    held_sum: float


def solve_block(
    block: Block, beta: np.ndarray, w: np.ndarray, b: float, tolerance: float, monitor: Monitor
) -> tuple[np.ndarray, np.ndarray, float]:
    """(β, w, b) with margins right to `tolerance`, from a starting point."""
    alpha, plane = beta * block.labels, np.r_[w, b]
    violations = 1 - block.labels * (block.points @ w + b)
    sample = dense(block.points[:: 1 + len(beta) // 64])
    squared_norm = max((sample**2).sum() / len(sample), 1e-30)
    # At first, a change of margin as large as those now in the block may take an α across its range.
    sigma = min(block.groups.caps.mean(), 100 / squared_norm) / min(1.0, np.abs(violations).mean() + 1e-3)
    for _ in range(_OUTER_STEPS):
        moved = _proximal_step(block, alpha, sigma, plane, violations, tolerance, monitor)
        residual, alpha = np.abs(moved - alpha).max() / sigma, moved
        if residual <= tolerance or monitor.stopped:
            break
        sigma = min(sigma * _GROWTH, 1e9 / squared_norm)
    return alpha * block.labels, plane[:-1], plane[-1]


def _proximal_step(
    block: Block,
    centre: np.ndarray,
    sigma: float,
    plane: np.ndarray,
    violations: np.ndarray,
    tolerance: float,
    monitor: Monitor,
) -> np.ndarray:
    """Minimise over `plane` = (w, b), which changes in place with `violations`. Returns the new α."""
    points, groups, labels = block.points, block.groups, block.labels
    alpha = project(groups, centre + sigma * violations)
    for _ in range(_NEWTON_STEPS):
        beta = alpha * labels
        gradient = np.r_[plane[:-1] - block.held_w - beta @ points, -block.held_sum - beta.sum()]
        direction = -linalg.solve(_hessian(block, alpha, sigma), gradient, assume_a="pos", check_finite=False)
        change = -labels * (points @ direction[:-1] + direction[-1])
        curvature = direction[:-1] @ direction[:-1]
        length = _line_search(
            groups, centre + sigma * violations, sigma * change, gradient @ direction, curvature, sigma
        )
        plane += length * direction
        violations += length * change
        alpha = project(groups, centre + sigma * violations)
        # Early proximal steps are far from the answer, and need no more precision than that.
        if (
            np.abs(change).max() <= max(tolerance, 0.1 * np.abs(alpha - centre).max() / sigma)
            or monitor.stopped
        ):
            break
    return alpha


def _hessian(block: Block, alpha: np.ndarray, sigma: float) -> np.ndarray:
    """I + σ·ZᵀZ. Z has a row (x, 1) for each α that can move, less the group's mean if that is full."""
    groups = block.groups
    support = np.flatnonzero(alpha)
    group = groups.of[support]
    sizes = np.bincount(group, minlength=len(groups.caps))
    full = np.bincount(group, alpha[support], len(groups.caps)) >= groups.caps * (1 - 1e3 * FULL)
    moves = ~full[group] | (sizes[group] > 1)
    support, group = support[moves], group[moves]

    points, is_full = block.points[support], full[group]
    if is_full.any():
        _, place = np.unique(group[is_full], return_inverse=True)
        entries = sizes[group[is_full]] ** -0.5, (place, np.flatnonzero(is_full))
        averaging = sparse.csr_array(entries, shape=(place.max() + 1, len(support)))
        points = points - averaging.T @ (averaging @ points)
    width = points.shape[1]
    hessian = np.empty((width + 1, width + 1))
    hessian[:-1, :-1] = sigma * dense(points.T @ points) + np.eye(width)
    hessian[-1, :-1] = hessian[:-1, -1] = sigma * (~is_full * 1.0 @ points)
    # With no instance on the margin b has no curvature. The line search then finds its step.
    hessian[-1, -1] = sigma * (np.count_nonzero(~is_full) + 1e-3)
    return hessian


@compiled
def _line_search(
    groups: Groups, start: np.ndarray, change: np.ndarray, slope: float, curvature: float, sigma: float
) -> float:
    """A step length at which the increasing, piecewise linear derivative is nearly 0."""
    before = project(groups, start)
    low, at_low, high, at_high = 0.0, slope, np.inf, 0.0
    length = 1.0
    for _ in range(_LINE_STEPS):
        derivative = (
            slope
            + length * curvature
            + ((project(groups, start + length * change) - before) * change).sum() / sigma
        )
        if abs(derivative) <= 0.05 * abs(slope):
            break
        # False position, with the stale end's value halved so that both ends move.
        if derivative < 0:
            low, at_low, at_high = length, derivative, at_high / 2
        else:
            high, at_high, at_low = length, derivative, at_low / 2
        length = 4 * length if high == np.inf else low - at_low * (high - low) / (at_high - at_low)
    return length


@compiled
def project(groups: Groups, target: np.ndarray) -> np.ndarray:
    """The nearest α ≥ 0 that keeps every group within its cap."""
    alpha = np.empty(len(target))
    if len(groups.caps) == len(target):
        for i in range(len(target)):
            alpha[i] = min(max(target[i], 0.0), groups.caps[groups.of[i]])
        return alpha
    for group in range(len(groups.caps)):
        members = groups.members[groups.starts[group] : groups.starts[group + 1]]
        level = _water_level(target, members, groups.caps[group])
        for i in members:
            alpha[i] = max(target[i] - level, 0.0)
    return alpha


@step
def _water_level(target: np.ndarray, members: np.ndarray, cap: float) -> float:
    """The least level ≥ 0 above which the targets add up to at most `cap` (Michelot's iteration)."""
    level, above = 0.0, -1
    while True:
        total, count = 0.0, 0
        for i in members:
            if target[i] > level:
                total += target[i]
                count += 1
        if count in (0, above) or total - count * level <= cap:
            return level
        level, above = (total - cap) / count, count
