"""Any scikit-learn transformer, applied to the instances inside bags."""

import copy
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from mipsvm.bags import Bags, Matrix
from mipsvm.estimators.inputs import as_bags, bag_labels, per_bag
from mipsvm.text.bags import TextBags


class InstanceTransformer(TransformerMixin, BaseEstimator):
    """Fit a transformer on all instances together, and apply it bag by bag.

    A list of matrices gives a list of matrices, and `Bags` give `Bags`. A supervised transformer
    sees each instance under its bag's label.

    Args:
        transformer: a scaler, PCA, Nystroem, a pipeline of them, and so on; for bags of strings, a
            transformer of texts. It is cloned.

    Attributes:
        transformer_: the fitted clone.
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: ArrayLike | None = None) -> "InstanceTransformer":
        bags = as_bags(X)
        labels = bag_labels(bags, y)[bags.bag_index] if y is not None or bags.labels.any() else None
        self.transformer_ = clone(self.transformer).fit(_instances(X, bags), labels)
        self.n_features_in_ = bags.n_features
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        bags = as_bags(X, self.n_features_in_)
        rows = self.transformer_.transform(_instances(X, bags))
        checked = Bags(rows, bag=bags.ids[bags.bag_index])
        if not isinstance(X, Bags):
            return per_bag(checked.features, bags)
        if isinstance(bags, TextBags):
            return bags.with_vectors(checked.features)
        result = copy.copy(bags)
        result.features, result.feature_names = checked.features, None
        return result

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def _instances(X: Any, bags: Bags) -> Matrix:
    if isinstance(bags, TextBags):
        return bags.texts
    # A transformer with copy=False works in place. A list was copied when it was stacked; Bags were not.
    return bags.features.copy() if bags is X else bags.features
