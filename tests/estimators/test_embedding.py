import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from mipsvm import MILSVC, InputError, InstanceTransformer, read_texts
from mipsvm.study import evaluate
from mipsvm.text import Doc2Vec, Tfidf
from tests.support import made_up_reviews

TRAIN, TEST = (
    read_texts(made_up_reviews(seed=seed), positive="good", instance_label_column="opinion")
    for seed in (0, 1)
)
X, Y = TRAIN.to_list(), TRAIN.labels
QUICK = {"solver": "alternating", "threads": 1}


@pytest.mark.parametrize("embedder", [None, "tfidf", CountVectorizer()])
def test_bag_labels_alone_teach_the_polarity_of_each_review(embedder):
    model = MILSVC("theta-mi-SVM", embedder=embedder, **QUICK).fit(X, Y)
    assert model.score(TEST.to_list(), TEST.labels) == 1
    assert evaluate(TEST, model=model).instances.accuracy > 0.95


def test_a_pipeline_is_the_same_model_and_a_search_reaches_the_embedder():
    model = MILSVC(3, embedder=Tfidf(), **QUICK)
    pipeline = make_pipeline(InstanceTransformer(Tfidf()), MILSVC(3, **QUICK)).fit(X, Y)
    search = GridSearchCV(model, {"embedder__min_count": [1, 2]}, cv=2).fit(X, Y)
    assert search.decision_function(X) == pytest.approx(pipeline.decision_function(X))
    assert not hasattr(model.embedder, "words_")


def test_a_frozen_embedder_is_not_trained_again():
    frozen = FrozenEstimator(Tfidf().fit(["superb moving witty fresh", "dull awful stale clumsy"]))
    assert MILSVC(3, embedder=frozen, **QUICK).fit(TRAIN).n_features_in_ == 8


def test_no_fold_trains_its_embedder_on_a_held_out_text(monkeypatch):
    seen, fit = [], Tfidf.fit
    monkeypatch.setattr(Tfidf, "fit", lambda self, texts: seen.append(set(texts)) or fit(self, texts))
    folds = evaluate(TRAIN, 3, embedder="tfidf", folds=2, **QUICK).folds
    by_id = dict(zip(TRAIN.ids, X, strict=True))
    held_out = [{text for bag in fold.test_bags for text in by_id[bag]} for fold in folds]
    assert seen == [set(TRAIN.texts) - texts for texts in held_out]


@pytest.mark.parametrize("setting", [{"C": -1}, {"solver": "x"}, {"theta_pos": 2}, {"time_limit": 0}])
def test_a_bad_setting_is_refused_before_the_embedder_trains(monkeypatch, setting):
    monkeypatch.setattr(Doc2Vec, "_train", lambda *_: pytest.fail("it trained"))
    with pytest.raises(InputError, match=next(iter(setting))):
        MILSVC(**setting).fit(TRAIN)


def test_texts_and_numbers_are_not_confused():
    numbers = [[[0.0]], [[5.0]]]
    with pytest.raises(InputError, match="trained on numbers"):
        MILSVC(**QUICK).fit(numbers, [0, 1]).predict([["good"]])
    with pytest.raises(InputError, match="left out for bags of numbers"):
        MILSVC(embedder="tfidf").fit(numbers, [0, 1])
    with pytest.raises(InputError, match="one list of texts per bag"):
        MILSVC().fit(["good", "bad"], [1, 0])
    with pytest.raises(InputError, match="bag 1 is empty"):
        MILSVC().fit([["good"], []], [1, 0])
