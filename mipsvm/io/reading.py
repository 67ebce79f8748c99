"""From a file or a DataFrame to Bags."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.io import loadmat

from mipsvm.bags import Bags
from mipsvm.scaling import dense


@dataclass(frozen=True)
class Layout:
    """Which column was what. `dataclasses.asdict` makes it fit for JSON, and `Layout(**that)` restores it.

    `features` is None where the file does not name its columns; they then go by position.
    """

    format: str
    bag_column: str | None = None
    label_column: str | None = None
    instance_label_column: str | None = None
    ignored: tuple[str, ...] = ()
    features: tuple[str, ...] | None = None


class Dataset(NamedTuple):
    """Bags, how they were read, and remarks on the file."""

    bags: Bags
    layout: Layout
    notes: tuple[str, ...] = ()


def read_bags(source: Any, **options: Any) -> Bags:
    """The labelled bags in a file or a DataFrame."""
    return read_dataset(source, **options).bags


def read_dataset(
    source: Any, *, need_labels: bool = True, like: Layout | None = None, **options: Any
) -> Dataset:
    """As `read_bags`, and also how the file was read.

    Args:
        need_labels: if False, a file without labels gives bags whose `labels` are all 0.
        like: the layout of the training data. Its columns are looked for, and its features matched by name.
    """
    if not isinstance(source, pd.DataFrame) and str(source).endswith(".mat"):
        file = loadmat(source)
        bags = Bags(file["features"], dense(file["labels"]).ravel().astype(int), file["bag_ids"].ravel())
        return Dataset(bags, Layout("MATLAB, Andrews layout"))
    frame = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    roles = [name if name in frame else None for name in ("bag", "label", "instance_label")]
    names = list(like.features) if like and like.features else [name for name in frame if name not in roles]
    bags = Bags(
        frame[names].to_numpy(float),
        frame["label"] if need_labels or roles[1] else None,
        frame["bag"],
        positive=options.get("positive"),
        instance_labels=frame.get("instance_label"),
        feature_names=names,
    )
    return Dataset(bags, Layout("CSV", roles[0], roles[1], roles[2], (), tuple(names)))


def read_instances(source: Any, **options: Any) -> Bags:
    """A labelled table that needs no bag column, as bags of one row each: use `features` and `labels`."""
    frame = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    return read_bags(frame.assign(bag=np.arange(len(frame))), **options)
