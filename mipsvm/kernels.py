"""The linear, RBF and polynomial kernels, as scikit-learn defines them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mipsvm.bags import Matrix
from mipsvm.errors import InputError
from mipsvm.scaling import dense

_BLOCK_ENTRIES = 2**22  # 32 MiB of kernel values at a time
# Up to this γ‖x‖², distances from inner products leave an RBF value 12 good digits.
_MILD_SPREAD = 1e3


@dataclass(frozen=True)
class Kernel:
    """k(x, z) = ⟨x, z⟩, exp(−γ‖x − z‖²) or (γ⟨x, z⟩ + coef0)^degree."""

    name: str
    gamma: float
    degree: int
    coef0: float

    @property
    def is_linear(self) -> bool:
        return self.name == "linear"

    def __call__(self, left: Matrix, right: Matrix) -> np.ndarray:
        """The dense (len(left), len(right)) matrix of kernel values."""
        if self.name == "rbf" and not (sparse.issparse(left) or sparse.issparse(right)):
            # Distances come from inner products, which a large offset would swamp.
            origin = right.mean(axis=0)
            left, right = left - origin, right - origin
            if self.gamma * _squared_norms(right).max() > _MILD_SPREAD:
                from scipy.spatial.distance import cdist

                return np.exp(-self.gamma * cdist(left, right, "sqeuclidean"))
        values = np.ascontiguousarray(dense(left @ right.T))
        if self.name == "rbf":
            values *= 2
            values -= _squared_norms(left)[:, None]
            values -= _squared_norms(right)
            np.minimum(values, 0, out=values)
            values *= self.gamma
            np.exp(values, out=values)
        elif self.name == "poly":
            values *= self.gamma
            values += self.coef0
            values **= self.degree
        return values

    def diagonal(self, features: Matrix) -> np.ndarray:
        """k(x, x) for each row."""
        if self.name == "rbf":
            return np.ones(features.shape[0])
        norms = _squared_norms(features)
        return norms if self.is_linear else (self.gamma * norms + self.coef0) ** self.degree

    def magnitude(self, features: Matrix) -> float:
        """The size of the terms behind a kernel value. Its rounding error is about ε times this."""
        if self.name != "rbf":
            return float(self.diagonal(features).max()) * (1 if self.is_linear else self.degree)
        if sparse.issparse(features):
            return 1 + self.gamma * _squared_norms(features).max()
        return 1 + min(_MILD_SPREAD, self.gamma * _squared_norms(features - features.mean(axis=0)).max())

    def expand(self, features: Matrix, vectors: Matrix, weights: np.ndarray) -> np.ndarray:
        """Σⱼ weightsⱼ·k(x, vectorsⱼ) for each row x of `features`, in bounded memory."""
        used = np.flatnonzero(weights)
        if len(used) == 0:
            return np.zeros(features.shape[0])
        vectors, weights = vectors[used], weights[used]
        step = max(1, _BLOCK_ENTRIES // len(used))
        starts = range(0, features.shape[0], step)
        return np.concatenate([self(features[start : start + step], vectors) @ weights for start in starts])

    def check_range(self, features: Matrix) -> None:
        """Refuse features whose kernel values, or sums of them, would overflow."""
        with np.errstate(over="ignore"):
            largest = max(_squared_norms(features).max(), self.diagonal(features).max())
        if not largest < 1e150:
            raise InputError("the features are too large for this kernel: use standardize (--standardize)")


def _squared_norms(features: Matrix) -> np.ndarray:
    if sparse.issparse(features):
        return features.multiply(features).sum(axis=1)
    return np.einsum("ij,ij->i", features, features)
