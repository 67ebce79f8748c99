import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from mipsvm import MILSVC, InstanceTransformer
from mipsvm.study import generate

BAGS = generate(20, 4, dimension=3, separation=5, ragged=True)
X, Y = BAGS.to_list(), BAGS.labels


def test_it_is_fitted_on_all_instances_and_keeps_the_bags():
    mean, spread = BAGS.features.mean(axis=0), BAGS.features.std(axis=0)
    for before, after in zip(X, InstanceTransformer(StandardScaler()).fit_transform(X), strict=True):
        assert after == pytest.approx((before - mean) / spread)


def test_bags_give_bags_and_are_not_changed():
    before = BAGS.features.copy()
    after = InstanceTransformer(PCA(2, copy=False)).fit(BAGS).transform(BAGS)
    assert (after.n_features, after.labels.tolist()) == (2, Y.tolist())
    assert (BAGS.features == before).all()


def test_sparse_stays_sparse():
    assert all(
        map(sparse.issparse, InstanceTransformer(MaxAbsScaler()).fit_transform([*map(sparse.csr_array, X)]))
    )


def test_a_supervised_transformer_sees_the_bag_labels():
    rng = np.random.default_rng(0)
    bags = [np.c_[rng.normal(size=3), rng.normal(size=3) + 3 * label] for label in Y]
    assert InstanceTransformer(SelectKBest(k=1)).fit(bags, Y).transformer_.get_support().tolist() == [
        False,
        True,
    ]


def test_its_transformer_can_be_tuned_in_a_pipeline():
    steps = InstanceTransformer(Nystroem(n_components=20, random_state=0)), MILSVC(solver="alternating", C=10)
    grid = {"instancetransformer__transformer__gamma": [0.05, 0.1]}
    assert GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(X, Y).best_score_ > 0.8
