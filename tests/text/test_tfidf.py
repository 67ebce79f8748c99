import numpy as np
import pytest

from mipsvm import InputError
from mipsvm.text import Tfidf, UnknownTextWarning


def test_the_weights_are_those_of_a_hand_calculation():
    embedder = Tfidf().fit(["Good film", "film isn't"])
    with pytest.warns(UnknownTextWarning, match="of 2 texts, 1 has no known word"):
        vectors = embedder.transform(["good, GOOD film", "other"]).toarray()
    expected = np.array([1, (1 + np.log(2)) * (1 + np.log(3 / 2)), 0, 0])
    assert embedder.get_feature_names_out().tolist() == ["film", "good", "is", "not"]
    assert vectors == pytest.approx(np.array([expected / np.linalg.norm(expected), np.zeros(4)]))


def test_a_corpus_that_leaves_no_word_is_refused():
    with pytest.raises(InputError, match="no word occurs 3 times"):
        Tfidf(min_count=3).fit(["a b", "a"])
