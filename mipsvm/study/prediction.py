"""New data for a fitted model: reading it as the training data was read, and the table of predictions."""

from typing import Any

import numpy as np

from mipsvm.bags import Bags
from mipsvm.errors import InputError
from mipsvm.estimators import MILSVC
from mipsvm.io import Layout, read_dataset
from mipsvm.labels import encode_labels


def read_for_model(model: MILSVC, source: Any, *, need_labels: bool = True, **options: Any) -> Bags:
    """The bags of a file, with the model's features in the model's order."""
    names = tuple(getattr(model, "feature_names_in_", ())) or None
    like = model.layout_ or Layout("unknown", features=names, n_features=model.n_features_in_)
    if _needs_naming(model):
        options.setdefault("positive", model.positive_)
    return read_dataset(source, need_labels=need_labels, like=like, **options).bags


def _needs_naming(model: MILSVC) -> bool:
    """Whether the labels leave the positive one open. If not, new data may have others, as −1 for 0."""
    try:
        return encode_labels(model.classes_)[1][1] != model.positive_
    except InputError:
        return True


def prediction_table(model: MILSVC, bags: Bags, *, instances: bool) -> tuple[np.ndarray, ...]:
    """The columns bag, prediction and score: per bag, or per instance in the order of the rows.

    A score above 0 means the positive class. With more than two classes it is that of the prediction.
    """
    if instances:
        ids, rows = bags.ids[bags.bag_index], np.argsort(np.concatenate(bags.members))
        scores = np.concatenate(model.decision_function_instances(bags))[rows]
    else:
        ids, scores = bags.ids, model.decision_function(bags)
    return (
        ids,
        model._decide(scores),
        scores.max(axis=1) if scores.ndim == 2 else model._sign * scores + 0.0,
    )  # not −0.0
