"""Factorization machines for sentiment: FM, CFM and PFM of Wang, Zhou, Fei, Chang and Liu.

Names are resolved on first use, so that `mipsvm fm --help` loads no heavy library.
"""

from importlib import import_module
from typing import Any

__all__ = ["CFMClassifier", "FMClassifier", "PFMClassifier"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("mipsvm.fm.classifiers"), name)
    raise AttributeError(f"module 'mipsvm.fm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
