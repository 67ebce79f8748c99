"""The baselines of wang.py.

Each is `fit(train, validation, setting)` and returns a function from token lists to labels, and its setting.
It chooses the setting on `validation`, or is given one and no validation data.
"""

from functools import cache, partial
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

SHORT, LONG, WINDOW = 10, 300, 5
COSTS = (0.001, 0.01, 0.1, 1, 10, 100)
# Skip-gram makes at least gensim's 5 passes, and more over a small corpus, to see this many tokens.
SKIP_GRAM_TOKENS = 4_000_000


def baselines(corpus, seed):
    """The baselines by name. Word vectors are learned from the texts of `corpus`, without labels."""

    @cache
    def embedding(size):
        from gensim.models import Word2Vec

        epochs = max(5, round(SKIP_GRAM_TOKENS / sum(map(len, corpus))))
        return Word2Vec(corpus, vector_size=size, window=WINDOW, sg=1, epochs=epochs, workers=1, seed=seed).wv

    def mean_vectors(texts):
        vectors = embedding(SHORT)
        return np.array([vectors.get_mean_vector(text or [""], pre_normalize=False) for text in texts])

    def cnn(size, joint, *data):
        from wang_cnn import train_cnn

        return train_cnn(embedding(size), *data, joint=joint, seed=seed)

    words = CountVectorizer(analyzer=list, binary=True, dtype=float)
    means = make_pipeline(FunctionTransformer(mean_vectors), StandardScaler())
    tf_idf = TfidfVectorizer(analyzer=words_and_bigrams, sublinear_tf=True, min_df=2)
    logistic = partial(LogisticRegression, max_iter=1000)
    svm = partial(LinearSVC, dual=False)
    return {
        "LR-BoW": partial(tuned, words, logistic),
        "SVM-BoW": partial(tuned, words, svm),
        "SVM-Poly": partial(tuned, words, QuadraticSVM),
        "LR-WE": partial(tuned, means, logistic),
        "SVM-WE": partial(tuned, means, svm),
        "CNN-S": partial(cnn, SHORT, False),
        "CNN-J": partial(cnn, SHORT, True),
        "CNN-S(+)": partial(cnn, LONG, False),
        "CNN-J(+)": partial(cnn, LONG, True),
        "LR-TFIDF": partial(tuned, tf_idf, logistic),
    }


def words_and_bigrams(text):
    return [*text, *map(" ".join, pairwise(text))]


class QuadraticSVM:
    """The kernel (1 + ⟨x, z⟩)² of the paper's equation (3), over its mean on the diagonal.

    libsvm is far quicker on a Gram matrix than on sparse rows.
    """

    def __init__(self, C):
        self.svm = SVC(C=C, kernel="precomputed")

    def fit(self, features, labels):
        self.features = features
        gram = self.gram(features)
        self.scale = gram.diagonal().mean()
        self.svm.fit(gram / self.scale, labels)
        return self

    def predict(self, features):
        return self.svm.predict(self.gram(features) / self.scale)

    def gram(self, features):
        return (1 + (features @ self.features.T).toarray()) ** 2


def tuned(vectorizer, classifier, train, validation, cost):
    """A classifier on the vectorizer's features, with this C or else the most accurate on `validation`."""
    features = vectorizer.fit_transform(train.texts)
    models = {C: classifier(C=C).fit(features, train.labels) for C in ([cost] if cost else COSTS)}
    if validation:
        held_out = vectorizer.transform(validation.texts)
        cost = max(models, key=lambda C: np.mean(models[C].predict(held_out) == validation.labels))
    return lambda texts: models[cost].predict(vectorizer.transform(texts)), cost
