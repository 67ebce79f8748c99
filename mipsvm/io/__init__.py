"""Reading bags from files, and writing files safely."""

from mipsvm.io.layout import Dataset, Layout
from mipsvm.io.reading import read_bags, read_dataset, read_instances

__all__ = ["Dataset", "Layout", "read_bags", "read_dataset", "read_instances"]
