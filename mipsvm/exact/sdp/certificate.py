"""A proven bound from any policy and any weights, however rough. docs/bounds.md has the argument."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from mipsvm.exact.sdp.atoms import CONSTANT, Atoms
from mipsvm.exact.sdp.policy import Policies
from mipsvm.qp.active_set import Svm

_EPSILON = float(np.finfo(float).eps)
_MARGIN = 1e-10  # by which a repair overshoots, as a share of the terms, so that rounding cannot undo it
_ROUNDS = 4


class Geometry(NamedTuple):
    gram: np.ndarray  # centred, among `Policies.instances`
    magnitude: float  # of the terms from which it was computed
    radius: float  # the largest ‖φ(x)‖

    @classmethod
    def of(cls, svm: Svm, instances: np.ndarray) -> "Geometry":
        points = svm.points[instances]
        gram = points @ points.T if points.size else svm.rows[np.ix_(instances, instances)]
        return cls(gram, svm.radius**2 + svm.gram_magnitude, svm.radius)


def certify(
    policies: Policies, geometry: Geometry, incumbent: float, policy: np.ndarray, weights: np.ndarray
) -> float:
    """A value that is at most the optimum, if the node holds the optimum."""
    # ½‖w‖² is at most the incumbent, and at an optimum some mean of scores lies within ±1. So |b| ≤ reach.
    reach = 1.001 * (1 + geometry.radius * math.sqrt(2 * incumbent))
    atoms, basis = policies.atoms, policies.atoms.basis
    policy = repair(policies, policy.astype(float))
    for _ in range(_ROUNDS):
        policy = repair(policies, _rebalance(policies, policy))

    # For ζ = basis @ u, the dual value of the policy is u @ form @ u.
    beta = basis.T @ policy * policies.signs
    form = (basis.T @ policies.gains * policies.signs - beta @ geometry.gram / 2) @ beta.T

    # Σβ = r misses 0, which costs at most reach·|r| ≤ reach·(r²/δ + δ)/2 for any δ > 0.
    imbalance = beta.sum(axis=1)
    delta = math.hypot(imbalance[0] * CONSTANT / basis[0, 0], np.linalg.norm(imbalance[1:]) / 2) + 1e-100
    form -= reach / (2 * delta) * np.outer(imbalance, imbalance)

    # Every product of atoms is ≥ 0, and those in conflict are 0, so this lowers no labelling's value.
    weights = np.where(atoms.conflicts, weights, np.maximum(weights, 0)).astype(float)
    form -= basis.T @ weights @ basis

    alphas = (atoms.ceilings @ abs(policy)).sum()
    terms = alphas * (4 + reach + geometry.magnitude * alphas)
    terms += atoms.ceilings @ abs(weights) @ atoms.ceilings
    rounding = 4 * _EPSILON * (len(atoms) + len(policies.instances)) * terms
    return least_value(atoms, (form + form.T) / 2) - reach * delta / 2 - rounding


def repair(policies: Policies, policy: np.ndarray) -> np.ndarray:
    """A policy nearby whose α keep their signs, their sums and their caps for every labelling."""
    atoms, free = policies.atoms, len(policies.atoms.instances)
    own = 1 + np.arange(free), np.arange(free)
    responses = np.minimum(policy[:, :free], 0) * policies.cones.responds
    needed = -(1 + _MARGIN) * np.einsum("ij,ij->j", atoms.ceilings_given(own[0]), responses)
    responses[own] = np.maximum(policy[own], needed)
    policy = np.c_[responses, np.maximum(policy[:, free:], 0)]
    sizes = atoms.ceilings @ abs(policy)

    if policies.rules.slack_per_bag:
        # Exactly `missing` own atoms of a bag are 1, so they can make up what its sum lacks.
        starts, missing = np.array([(choice.free.start, choice.missing) for choice in atoms.choices]).T
        lacks = atoms.largest(-np.add.reduceat(responses, starts, axis=1))
        lacks += _MARGIN * np.add.reduceat(sizes[:free], starts)
        policy[own] += np.repeat(np.maximum(lacks, 0) / missing, np.diff(np.r_[starts, free]))
        peaks = atoms.largest(policy @ policies.by_bag) + _MARGIN * (sizes @ abs(policies.by_bag))
        peaks = peaks[policies.bags]
    else:
        peaks = np.maximum(atoms.largest(policy), atoms.largest(-policy)) + _MARGIN * sizes
    return policy * (policies.caps / np.maximum(peaks, policies.caps))


def least_value(atoms: Atoms, form: np.ndarray) -> float:
    """A lower bound on u @ form @ u over all labellings: its minimum on the sphere that holds them."""
    binary = atoms.basis[atoms.binary]
    metric, first = (binary.T @ binary).toarray(), CONSTANT / atoms.basis[0, 0]
    levels, axes = linalg.eigh(form[1:, 1:], metric[1:, 1:])
    slopes, tilts = form[0, 1:] @ axes, metric[0, 1:] @ axes
    scale = max(abs(form).max(), 1e-100)

    def corner(shift: float) -> float:
        """The most that can be taken off the first entry of form − shift·metric, leaving it ⪰ 0."""
        return form[0, 0] - shift * metric[0, 0] - ((slopes - shift * tilts) ** 2 / (levels - shift)).sum()

    def loss(depth: float) -> float:
        shift = levels[0] - scale * math.exp(depth)
        return -(shift * atoms.sphere + first**2 * corner(shift))

    best = optimize.minimize_scalar(loss, bounds=(-25, 5), method="bounded")
    # So far these are guesses. The least eigenvalue of what they leave makes them a proof.
    shift = levels[0] - scale * math.exp(best.x)
    rest = form - shift * metric
    rest[0, 0] -= corner(shift)
    error = 4 * _EPSILON * len(form) * (np.linalg.norm(form) + np.linalg.norm(rest) + abs(shift))
    lowest = min(0.0, linalg.eigvalsh(rest)[0]) - error
    return float(-best.fun + lowest * (atoms.sphere + atoms.surplus))


def _rebalance(policies: Policies, policy: np.ndarray) -> np.ndarray:
    """Shrink the entries on the side that weighs too much. This only makes the bound better."""
    basis, beta = policies.atoms.basis, policy * policies.signs
    for _ in range(3):
        excess = basis @ (basis.T @ beta.sum(axis=1))
        heavy = np.maximum(beta * np.sign(excess)[:, None], 0)
        beta -= heavy * (excess / np.maximum(heavy.sum(axis=1), abs(excess) + 1e-100))[:, None]
    return beta * policies.signs
