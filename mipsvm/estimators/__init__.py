"""Multiple-instance learning in scikit-learn's terms."""

from mipsvm.estimators.milsvc import MILSVC
from mipsvm.estimators.transformer import InstanceTransformer

__all__ = ["MILSVC", "InstanceTransformer"]
