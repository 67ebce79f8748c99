"""Saved models. docs/models.md describes the file."""

import dataclasses
import math
import os
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone

from mipsvm.errors import InputError
from mipsvm.estimators import MILSVC
from mipsvm.estimators.rule import Rule
from mipsvm.io.archive import DAMAGE, damaged, expect, needs_upgrade, read_archive, write_archive
from mipsvm.io.embedders import EMBEDDER_KINDS, describe_embedder, restore_embedder
from mipsvm.io.layout import Layout
from mipsvm.kernels import Kernel
from mipsvm.options import KERNELS, PROBLEMS, SOLVERS
from mipsvm.scaling import Scaling


def save_model(model: MILSVC, path: str | os.PathLike[str], *, layout: Layout | None = None) -> None:
    """Write a fitted model to one file, whole or not at all.

    `layout`, from `read_dataset`, says which column was what, so that `mipsvm predict` needs no flags.
    """
    if not isinstance(model, MILSVC):
        raise InputError(
            f"save_model takes a MILSVC, not a {type(model).__name__}: of a search, save best_estimator_; "
            "in place of a scaler in a pipeline, use standardize=True"
        )
    if not hasattr(model, "classes_"):
        raise InputError("the model is not fitted: call fit before save_model")
    layout = layout or model.layout_
    steps = [] if model.embedder_ is None else [describe_embedder(model.embedder_)]
    steps.append(_describe_milsvc(model))
    write_archive(path, {"columns": layout and dataclasses.asdict(layout), "steps": steps})


def load_model(path: str | os.PathLike[str]) -> MILSVC:
    """The model in a file, ready to predict. Its `layout_` says which column was what, or is None.

    Loading runs no code from the file. The model has no `result_`, which needs the training data.
    """
    content = read_archive(path)
    try:
        # A step that we do not know must never be skipped.
        for step in content["steps"]:
            if step["kind"] not in ("MILSVC", *EMBEDDER_KINDS):
                raise needs_upgrade(path, f"the model has a step of the unknown kind {step['kind']!r}")
        *before, step = content["steps"]
        if step["kind"] in EMBEDDER_KINDS:
            raise InputError(f"{path} holds an embedder and no model: give it to --embedder-from")
        model = _restore_milsvc(step)
        if before:
            _add_embedder(model, before, path)
        model.layout_ = content["columns"] and _restore_layout(content["columns"])
    except InputError:
        raise
    except DAMAGE as error:
        raise damaged(path, error) from None
    return model


def _describe_milsvc(model: MILSVC) -> dict[str, Any]:
    results = getattr(model, "result_", [])
    dtype = model.classes_.dtype
    parameters = model.get_params(deep=False)
    if not isinstance(model.embedder, str):
        parameters["embedder"] = None  # its own step has its parameters
    return {
        "kind": "MILSVC",
        "parameters": {name: _plain(value) for name, value in parameters.items()},
        "classes": [_plain(label) for label in model.classes_.tolist()],
        "class_type": "str" if dtype.kind == "U" else dtype.name,
        "positive_class": model._positive_place,
        "n_features": model.n_features_in_,
        "feature_names": model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None,
        "rules": [_describe_rule(rule) for rule in model._rules],
        "training": [
            {name: getattr(result, name) for name in ("solver", "status", "objective", "lower_bound")}
            for result in (results if isinstance(results, list) else [results])
        ],
    }


def _describe_rule(rule: Rule) -> dict[str, Any]:
    return vars(rule) | {"kernel": vars(rule.kernel), "scaling": rule.scaling and vars(rule.scaling)}


def _plain(value: Any) -> Any:
    """A parameter or a label for JSON, which has no infinity and whose keys are all strings."""
    if isinstance(value, Mapping):
        return [[_plain(key), _plain(item)] for key, item in value.items()]
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else "inf" if value == math.inf else float(value)
    return getattr(value, "__name__", repr(value)) if callable(value) else value


def _restore_milsvc(step: dict[str, Any]) -> MILSVC:
    classes, place = np.array(step["classes"], _label_type(step["class_type"])), step["positive_class"]
    width, names = step["n_features"], step["feature_names"]
    rules = [_restore_rule(rule, width) for rule in step["rules"]]
    expect(classes.ndim == 1 and len(classes) >= 2, "classes")
    expect(type(place) is int and place in (0, 1) if len(classes) == 2 else place is None, "positive_class")
    expect(len(rules) == (len(classes) if place is None else 1), "rules")
    expect(names is None or len(names) == width, "feature_names")
    model = MILSVC(**_restore_parameters(step["parameters"]))
    model._adopt(rules, classes, place, width, names)
    return model


def _add_embedder(model: MILSVC, steps: list[dict[str, Any]], path: object) -> None:
    expect(len(steps) == 1 and steps[0]["kind"] in EMBEDDER_KINDS, "steps")
    model.embedder_ = restore_embedder(steps[0], path)
    expect(len(model.embedder_.get_feature_names_out()) == model.n_features_in_, "n_features")
    model.embedder = model.embedder or clone(model.embedder_)


def _label_type(name: str) -> np.dtype:
    expect(name in ("str", "object") or np.dtype(name).kind in "biuf", "class_type")
    return np.dtype(name)


def _restore_parameters(saved: dict[str, Any]) -> dict[str, Any]:
    """They matter only if the model is fitted again, so those of a later release can be left out."""
    parameters = {name: saved.get(name, default) for name, default in MILSVC().get_params().items()}
    parameters["time_limit"] = float(parameters["time_limit"])
    if isinstance(parameters["class_weight"], list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    if parameters["solver"] not in SOLVERS:
        del parameters["solver"]  # a user's own solver is code, and a file may not choose code to import
    return parameters


def _restore_rule(saved: dict[str, Any], width: int) -> Rule:
    fields = saved["kernel"]
    kernel = Kernel(fields["name"], float(fields["gamma"]), int(fields["degree"]), float(fields["coef0"]))
    scaling = saved["scaling"] and Scaling(saved["scaling"]["shift"], saved["scaling"]["scale"])
    vectors, weights, intercept = saved["vectors"], saved["weights"], float(saved["intercept"])
    thetas = float(saved["theta_pos"]), float(saved["theta_neg"])

    expect(saved["problem"] in PROBLEMS and all(0 < theta <= 1 for theta in thetas), "problem")
    expect(kernel.name in KERNELS and 0 < kernel.gamma < math.inf and kernel.degree >= 1, "kernel")
    expect(math.isfinite(kernel.coef0) and math.isfinite(intercept) and weights.ndim == 1, "weights")
    if kernel.is_linear:
        expect(vectors is None and weights.shape == (width,), "n_features")
    else:
        expect(vectors.shape == (len(weights), width), "n_features")
    if scaling is not None:
        expect(scaling.shift.shape == scaling.scale.shape == (width,) and scaling.scale.min() > 0, "scaling")
    return Rule(saved["problem"], *thetas, kernel, scaling, vectors, weights, intercept)


def _restore_layout(saved: dict[str, Any]) -> Layout:
    known = {field.name: saved[field.name] for field in dataclasses.fields(Layout) if field.name in saved}
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in known.items()
    }
    return Layout(**fields)
