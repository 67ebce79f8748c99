"""From bags of texts to bags of vectors."""

from typing import Any

from sklearn.base import clone

from mipsvm.bags import Bags
from mipsvm.options import require
from mipsvm.text import Doc2Vec, TextBags, Tfidf
from mipsvm.text.settings import EMBEDDERS, Embedding


def new_embedder(embedder: Any, *, seed: int, threads: int | None) -> Any:
    """A clone of a transformer of texts, or the one of this name; None names the default."""
    if hasattr(embedder, "transform"):
        return clone(embedder)
    name = Embedding.embedder if embedder is None else embedder
    require(name in EMBEDDERS, "embedder", f"{', '.join(EMBEDDERS)} or a transformer of texts", name)
    return Tfidf() if name == "tfidf" else Doc2Vec(seed=seed, threads=threads)


def fit_embed(embedder: Any, bags: TextBags) -> Bags:
    """Fit the embedder on these bags' texts, and embed them."""
    if hasattr(embedder, "fit_transform"):
        return bags.with_vectors(embedder.fit_transform(bags.texts))
    return embed(embedder.fit(bags.texts, None), bags)  # as with a FrozenEstimator


def embed(embedder: Any, bags: TextBags) -> Bags:
    return bags.with_vectors(embedder.transform(bags.texts))
